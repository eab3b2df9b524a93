"""A table of subjects with their age, sex and weight, as a spreadsheet saves it or a person types it."""

import csv
import math
import re
from collections.abc import Iterator
from pathlib import Path

from cranioshape.errors import InputError
from cranioshape.io.conventions import cause_of, require_file
from cranioshape.io.limits import require_within

NAMES = "age", "sex", "weight"  # in years, as 0 for female and 1 for male, and in kg
SEXES = {"female": 0.0, "male": 1.0}
_SPELT = SEXES | dict.fromkeys(("f", "w", "woman"), 0.0) | dict.fromkeys(("m", "man"), 1.0)
_SUBJECT = {"subject", "id", "name", "case", "file", "filename", "patient", "participant", "head"}
_HEADINGS = {"age": "age", "sex": "sex", "gender": "sex", "weight": "weight", "mass": "weight", "bodyweight": "weight"}
_FILLERS = {"patient", "s", "body", "in", "at", "scan", "m", "f", "male", "female"}
_UNITS = {
    "age": dict.fromkeys(("", "y", "yr", "yrs", "year", "years"), 1.0) | {"months": 1 / 12},
    "weight": dict.fromkeys(("", "kg"), 1.0) | dict.fromkeys(("lb", "lbs", "pounds"), 0.45359237),
}
_LIMITS = {"age": (0, 120), "weight": (2, 400)}
_UNKNOWN = {"", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none", "unknown", "\N{EN DASH}", "\N{EM DASH}"}
_NUMBER = re.compile(r"\+?(\d+[.,]?\d*(?:e[-+]?\d+)?)\s*([a-z]*)")
Columns = dict[str, tuple[int, str]]


def read_attributes(path: Path) -> dict[str, dict[str, float]]:
    """By subject, a value for each of the `NAMES` that the table has a column for: NaN where it is unknown."""
    require_file(path)
    require_within(path.name, path.stat().st_size, "bytes of text")
    try:
        return dict(_entries(path.read_text(encoding="utf-8-sig").splitlines(keepends=True)))
    except UnicodeDecodeError as error:
        raise InputError(f"{path.name} is not UTF-8 text. Save it again as CSV UTF-8.") from error
    except (ValueError, csv.Error) as error:
        raise InputError(f"{path.name} cannot be read as attributes ({cause_of(error)}). Correct it.") from error


def value_of(name: str, text: str, unit: str = "") -> float:
    """One attribute as it is written. Raises `ValueError` with the cause."""
    if (bare := text.strip().casefold()) in _UNKNOWN:
        return math.nan
    if name == "sex":
        if bare not in _SPELT:
            raise ValueError(f"the sex {text!r} is not female or male, F or M")
        return _SPELT[bare]
    if not (match := _NUMBER.fullmatch(bare)) or (match[2] or unit) not in _UNITS[name]:
        raise ValueError(f"the {name} {text!r} is not a number of {'years' if name == 'age' else 'kg or lb'}")
    value, (low, high) = float(match[1].replace(",", ".")) * _UNITS[name][match[2] or unit], _LIMITS[name]
    if not low <= value <= high:
        raise ValueError(f"the {name} {text!r} is not between {low} and {high} {'years' if name == 'age' else 'kg'}")
    return value


def _entries(lines: list[str]) -> Iterator[tuple[str, dict[str, float]]]:
    start, delimiter, header = _header(lines)
    subject, columns, met = *_columns(header), set()
    reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        cells, place = [cell.strip() for cell in row], f"line {start + 1 + reader.line_num}"
        if not any(cells) or cells[0].startswith("#") or cells == header:
            continue
        if any(cells[len(header) :]):
            raise ValueError(f"{place} has {len(cells)} columns, not {len(header)}")
        cells += [""] * len(header)
        if not (name := cells[subject]) or name in met:
            raise ValueError(f"{place} repeats {name}" if name else f"{place} names no subject")
        met.add(name)
        try:
            yield name, {key: value_of(key, cells[column], unit) for key, (column, unit) in columns.items()}
        except ValueError as error:
            raise ValueError(f"{place}, {name}: {error}") from error


def _header(lines: list[str]) -> tuple[int, str, list[str]]:
    """The line that names the most attributes. Whatever stands above it is a title."""
    found = []
    for number, line in enumerate(lines[:50]):
        for delimiter in "\t;,":
            cells = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]
            named = sum(_heading(cell) is not None for cell in cells)
            found += [(named, -number, delimiter, cells)] * (named and sum(map(bool, cells)) > 1)
    if not found:
        raise ValueError("no line names its columns, such as subject,age,sex,weight")
    _, number, delimiter, cells = max(found)
    return -number, delimiter, cells


def _columns(header: list[str]) -> tuple[int, Columns]:
    """That of the subjects, which is the first unless another is named so, and each attribute's with its unit."""
    columns: Columns = {}
    for place, cell in enumerate(header):
        if heading := _heading(cell):
            name, unit = heading
            if name in columns or unit not in _UNITS.get(name, [""]):
                raise ValueError(f"the column {cell!r} is a second {name}, or in an unknown unit")
            columns[name] = place, unit
    others = [place for place, cell in enumerate(header) if not _heading(cell)]
    if not others:
        raise ValueError("it has no column of subjects")
    named = [place for place in others if _SUBJECT & set(_words(header[place]))]
    return (named or [place for place in others if header[place]] or others)[0], columns


def _heading(cell: str) -> tuple[str, str] | None:
    """The attribute and its unit, as in "PatientWeight" or "Weight (lb)"."""
    words = [word for word in _words(cell) if word not in _FILLERS]
    return (_HEADINGS[words[0]], "".join(words[1:])) if 0 < len(words) < 3 and words[0] in _HEADINGS else None


def _words(cell: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell).casefold())
