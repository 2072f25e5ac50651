"""Rows as text for a terminal or a spreadsheet, neither of which may take them for commands."""

import csv
import io
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from footfall.core.scores import Scores

# What makes a spreadsheet read a cell as a formula, with the wide forms that some of them take.
_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def printable(text: str) -> str:
    """One line, in which control characters and undecodable bytes are spelled out."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def text_table(columns: Mapping[str, Sequence[str]], left: Collection[str] = ()) -> str:
    """Plain columns by their headings: rich would take seconds to lay out a thousand rows."""
    padded = []
    for heading, column in columns.items():
        cells = [printable(cell) for cell in (heading, *column)]
        widest = max(map(_width, cells))
        align = str.ljust if heading in left else str.rjust
        padded.append([align(cell, widest - _width(cell) + len(cell)) for cell in cells])
    return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))


def return_style(returns: Iterable[float | None]) -> str:
    return ".3f" if all(abs(each or 0) < 10 for each in returns) else ",.1f"


def estimates(values: list[Any], intervals: list[tuple[Any, Any]], style: str) -> list[str]:
    """Means line up, each with its interval after it."""
    spans = [
        "" if low is None else f" [{low:{style}} to {high:{style}}]" for low, high in intervals
    ]
    width = max(map(len, spans))
    means = ["-" if value is None else format(value, style) for value in values]
    return [mean + span.ljust(width) for mean, span in zip(means, spans, strict=True)]


def info_columns(scores: Sequence[Scores]) -> Iterator[tuple[str, list[str]]]:
    """Headings and cells for the numbers that `env.info` names."""
    for name in dict.fromkeys(name for each in scores for name in each.info):
        values = [each.info.get(name) for each in scores]
        spans = [each.info_interval(name) or (None, None) for each in scores]
        is_tiny = all(abs(value or 0) < 0.1 for value in values)
        yield f"info[{name}]", estimates(values, spans, ".3g" if is_tiny else return_style(values))


def csv_bytes(rows: Sequence[Mapping[str, Any]]) -> bytes:
    """UTF-8, with a column for each key of any row. Numbers are bare, and text is quoted."""
    keys = list(dict.fromkeys(key for row in rows for key in row))
    writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_STRINGS)
    writer.writerow(map(_inert, keys))
    writer.writerows([_inert(row.get(key)) for key in keys] for row in rows)
    return text.getvalue().encode()


def _inert(cell: Any) -> Any:
    """Quotes do not stop a formula; an apostrophe does."""
    if not isinstance(cell, str):
        return cell
    text = printable(cell)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        (unicodedata.east_asian_width(char) in "WF") + (not unicodedata.combining(char))
        for char in text
    )
