"""A comparison as a figure for a paper: one column wide for each env, with its fonts inside."""

import base64
import io
import textwrap
import warnings
from collections.abc import Sequence
from math import ceil

import matplotlib.style
from matplotlib.figure import Figure, SubFigure
from matplotlib.font_manager import findfont, get_font
from matplotlib.lines import Line2D
from matplotlib.text import Text

from footfall.core.errors import InputError
from footfall.services.report import panels
from footfall.services.report.comparison import Comparison, Result, title
from footfall.services.report.plot import Pen
from footfall.services.tables import printable

WIDTH = 3.25  # inches: a column of a two-column paper
LINE = 0.135  # inches, of the legend
LINE_CHARACTERS, MOST_LINES = 48, 4  # of one label
FONT = "DejaVu Sans"  # comes with Matplotlib
_STYLE = {
    "text.parse_math": False,  # a user's `$` is a dollar
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "svg.fonttype": "none",
    "svg.hashsalt": "footfall",
    "font.family": FONT,
    "font.size": 7.5,
    "legend.fontsize": 7,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.linewidth": 0.6,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.2,
}


class PaperFigure:
    def __init__(
        self, comparisons: Sequence[Comparison], score: str | None, wanted: Sequence[str], hint: str
    ) -> None:
        """`hint` may explain why there is nothing to draw."""
        blocks = [
            block for each in comparisons if (block := _Block(each, score, wanted)).heights[1:]
        ]
        if not blocks:
            raise InputError(f"there is nothing to draw: {printable(hint) or 'no scores yet'}")
        drawn = {block.env for block in blocks}
        self.gaps = [
            f"{each.env} has nothing to draw" for each in comparisons if each.env not in drawn
        ]
        columns = min(2, len(blocks))
        rows, height = ceil(len(blocks) / columns), max(sum(each.heights) for each in blocks) + 0.2
        with matplotlib.style.context(["default", _STYLE]):
            self._figure = Figure(figsize=(WIDTH * columns, height * rows), layout="constrained")
            places = self._figure.subfigures(rows, columns, squeeze=False).flat
            for block, place in zip(blocks, places, strict=False):
                block.draw(place)

    def encode(self, suffix: str) -> bytes:
        with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            undated = {"CreationDate" if suffix == ".pdf" else "Date": None}
            self._figure.savefig(file := io.BytesIO(), format=suffix[1:], metadata=undated)
        if suffix == ".pdf":
            return file.getvalue()
        text = "".join(each.get_text() for each in self._figure.findobj(Text))
        return file.getvalue().replace(b"</style>", _font_face(text) + b"</style>", 1)


class _Block:
    """One env's panels, above their legend."""

    def __init__(self, comparison: Comparison, score: str | None, wanted: Sequence[str]) -> None:
        self.env = comparison.env
        self._score, self._final = comparison.lead(score)
        self._results = comparison.drawn(self._final)
        self._labels = [_wrapped(result) for result in self._results]
        self._aside = f"the best {len(self._results)} of {len(comparison.results)} groups" * (
            len(comparison.results) > len(self._results)
        )
        self._panels = [
            panel
            for panel in wanted
            if panels.has(self._results, self._final if panel == "final" else self._score, panel)
        ]
        lines = sum(label.count("\n") + 1 for label in self._labels)
        final = 0.4 + 0.17 * len(self._results)
        self.heights = [
            *(final if each == "final" else 1.65 for each in self._panels),
            LINE * lines,
        ]

    def draw(self, place: SubFigure) -> None:
        inner = [height - 0.35 for height in self.heights[:-1]]
        *rows, below = place.subplots(len(inner) + 1, height_ratios=[*inner, self.heights[-1]])
        for axes, panel in zip(rows, self._panels, strict=True):
            if panel == "final":
                x_label = _drawable(f"{title(self._final)} of the final model")
                panels.draw_finals(axes, self._results, self._final, x_label)
            else:
                panels.draw_curves(axes, self._results, self._score, panel)
                axes.set_ylabel(_drawable(title(self._score)))
        heading = ": ".join(filter(None, [_drawable(self.env), self._aside]))
        place.suptitle(textwrap.fill(heading, LINE_CHARACTERS), size=8)
        below.axis("off")
        handles = [
            Line2D([], [], color=Pen.number(index).colour, marker=panels.MARKERS[index], ms=4)
            for index in range(len(self._results))
        ]
        # The empty axes keep its room, and it may reach under the labels of the y axes.
        legend = place.legend(
            handles, self._labels, loc="lower center", frameon=False, labelspacing=0.3, borderpad=0
        )
        legend.set_in_layout(False)


def _wrapped(result: Result) -> str:
    text, counts = _drawable(result.group.label), panels.label(result)[len(result.group.label) :]
    if len(text) > (most := LINE_CHARACTERS * (MOST_LINES - 1)):
        text = text[:most] + "…"
    return textwrap.fill(text + " " + counts[1:].replace(" ", "\xa0"), LINE_CHARACTERS)


def _drawable(text: str) -> str:
    """A character that the font lacks is spelled out: as boxes, two labels could look alike."""
    font = get_font(findfont(FONT))
    return "".join(c if font.get_char_index(ord(c)) else ascii(c)[1:-1] for c in printable(text))


def _font_face(text: str) -> bytes:
    """CSS that holds the glyphs of `text`. Matplotlib would turn an SVG's text into outlines."""
    from fontTools import subset

    options = subset.Options(flavor="woff", hinting=False, layout_features=[])
    options.drop_tables += ["FFTM", "MATH", "GPOS", "GSUB", "GDEF"]
    subsetter, file = subset.Subsetter(options), io.BytesIO()
    with subset.load_font(str(findfont(FONT)), options, dontLoadGlyphNames=True) as font:
        subsetter.populate(text=text)
        subsetter.subset(font)
        subset.save_font(font, file, options)
    source = f"url(data:font/woff;base64,{base64.b64encode(file.getvalue()).decode()})"
    return f"@font-face{{font-family:'{FONT}';src:{source}}}".encode()
