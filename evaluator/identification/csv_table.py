"""Reads a table of numbers as spreadsheets, loggers, NumPy and pandas save it."""

import codecs
import csv
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from footfall.core.errors import InputError
from footfall.evaluator.identification.cem import Array

_MISSING = {"", "nan", "na", "n/a", "#n/a", "null", "none"}


@dataclass(frozen=True)
class Table:
    path: Path
    headings: list[str]
    rows: list[list[str]]
    lines: list[int]  # each row's in the file, from 1

    def numbers(self, columns: Sequence[int]) -> Array:
        """[rows, columns], with NaN for an empty cell. Other columns may hold anything."""
        values = [[self._number(row, each) for each in columns] for row in range(len(self.rows))]
        return np.array(values, np.float64)

    def place(self, row: int, column: int) -> str:
        return f"{self.path}, line {self.lines[row]}, column {self.headings[column]!r:.40}"

    def _number(self, row: int, column: int) -> float:
        cells = self.rows[row]
        if (cell := cells[column].strip() if column < len(cells) else "").lower() in _MISSING:
            return math.nan
        try:
            return float(cell.replace(",", ".").replace("−", "-"))
        except ValueError:
            raise InputError(f"{self.place(row, column)}: {cell!r:.40} is no number") from None


def read_table(path: Path) -> Table:
    data = path.read_bytes()
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if wide else "utf-8-sig", "replace")
    lines = [
        (number, line.strip("\n"))
        for number, line in enumerate(io.StringIO(text, newline=None), 1)
        if line.strip(" ,;\t\n") and not line.startswith("sep=")
    ]
    rows = [(number, line) for number, line in lines if not line.lstrip().startswith("#")]
    if not rows:
        raise InputError(f"{path} holds no rows")
    comments = [each for each in lines if each[0] < rows[0][0]]
    if comments and not any(char.isalpha() for char in rows[0][1].lower().replace("e", "")):
        rows.insert(0, (comments[-1][0], comments[-1][1].lstrip("# ")))  # as NumPy heads a file
    delimiter = next((each for each in "\t;," if each in rows[0][1]), None)

    def cells(number: int, line: str) -> list[str]:
        try:
            if delimiter is None:
                return line.split()
            return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise InputError(f"{path}, line {number}: {error}") from None

    headings, *body = (cells(*row) for row in rows)
    for (number, _), row in zip(rows[1:], body, strict=True):
        if any(map(str.strip, row[len(headings) :])):
            raise InputError(
                f"{path}, line {number}: {len(row)} values under {len(headings)} headings"
            )
    return Table(path, [each.strip() for each in headings], body, [row[0] for row in rows[1:]])
