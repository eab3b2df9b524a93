"""Sorting DICOM files into series, by their headers and not by their folders."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from cranioshape.io.dicom_headers import Header, read_header
from cranioshape.io.dicom_kinds import Kind
from cranioshape.io.dicom_mr import REPEATED, not_anatomical

FEWEST_SLICES = 8  # fewer are a test bolus or a few key images; a head in 10 mm slices has 14
_SAME_GEOMETRY = 1e-3  # of a direction's cosines and of a pixel's mm: a quarter of a mm across a head


@dataclass(frozen=True)
class Series:
    """Files that belong together. Unless there is a `problem`, they are parallel slices of one scan."""

    headers: tuple[Header, ...]

    @property
    def files(self) -> tuple[Path, ...]:
        return tuple(header.path for header in self.headers)

    @property
    def kind(self) -> Kind | None:
        return self.headers[0].kind

    @property
    def label(self) -> str:
        """Not its description, which is free text and may name the patient."""
        number = self.headers[0].number
        return "series" if number is None else f"series {number}"

    @property
    def slice_count(self) -> int:
        return len({frame.position for header in self.headers for frame in header.frames})

    @property
    def problem(self) -> str | None:
        first, count = self.headers[0], self.slice_count
        if not first.frames:
            return first.problem or "It is a damaged DICOM file."
        if not all(_alike(first, header) for header in self.headers if header.frames):
            if self.kind == "mr":
                return "Its slices lie in several planes, as those of a localiser do."
            return "Its frames differ in direction or pixel size."
        contrasts = [
            ((header.instance, index), frame.position, frame.contrast)
            for header in self.headers
            for index, frame in enumerate(header.frames)
            if frame.contrast
        ]
        if contrasts and (problem := not_anatomical(contrasts)):
            return problem
        if count < FEWEST_SLICES:
            return f"It has {count} slice{'s' * (count != 1)}, too few for a volume."
        return None


def sort_into_series(files: Iterable[Path], kinds: Sequence[Kind] = ("ct",)) -> list[Series]:
    """Put each file into exactly one series. A damaged file joins the one that it seems a slice of, to fail with it."""
    headers = [read_header(path, kinds) for path in sorted(files)]
    found = [
        Series(tuple(scan))
        for group in _grouped((header for header in headers if not header.is_damaged), _identity)
        for stack in _parallel(group)
        for scan in _single_passes(stack)
    ]
    homes = defaultdict[str | Path, set[int]](set)
    for index, series in enumerate(found):
        for header in () if series.problem else series.headers:
            homes[header.series].add(index)
            homes[header.path.parent].add(index)
    for header in headers:
        if header.is_damaged:
            # The identifier of a file that is cut short may itself be cut short.
            by_folder = {i for i in homes[header.path.parent] if found[i].headers[0].series.startswith(header.series)}
            if len(candidates := by_folder or (homes[header.series] if header.series else set())) == 1:
                index = min(candidates)
                found[index] = Series((*found[index].headers, header))
            else:
                found.append(Series((header,)))
    return found


def _identity(header: Header) -> Hashable:
    """Some anonymisers remove the series' identifier, and some give all patients the same."""
    series = header.series or (header.path.parent, header.number)
    return series, header.patient, header.shape, header.problem, header.kind


def _grouped(headers: Iterable[Header], key: Callable[[Header], Hashable]) -> list[list[Header]]:
    groups = defaultdict[Hashable, list[Header]](list)
    for header in headers:
        groups[key(header)].append(header)
    return list(groups.values())


def _alike(first: Header, other: Header) -> bool:
    return all(
        math.dist(model.orientation + model.spacing, frame.orientation + frame.spacing) < _SAME_GEOMETRY
        for model in first.frames[:1]
        for frame in other.frames
    )


def _parallel(headers: Sequence[Header]) -> list[list[Header]]:
    """A reformatted series often begins with a picture in another plane. An MR localiser has no main plane."""
    stacks: list[list[Header]] = []
    for header in headers:
        if stack := next((stack for stack in stacks if _alike(stack[0], header)), None):
            stack.append(header)
        else:
            stacks.append([header])
    is_one_mr = all((header.kind, header.number) == ("mr", headers[0].number) for header in headers)
    sizes = [sum(len(header.frames) for header in stack) for stack in stacks]
    return [list(headers)] if is_one_mr and 2 * max(sizes) <= sum(sizes) else stacks


def _single_passes(headers: list[Header]) -> list[list[Header]]:
    """Split a series that covers its region several times, as before and after contrast. Mere copies stay in it."""
    if _repeats(headers):
        # In MR, the acquisitions of one series are the steps of a time or diffusion series.
        for key in (
            lambda header: header.number if header.kind == "mr" else header.acquisition,
            lambda header: header.path.parent,
        ):
            if not any(map(_repeats, parts := _grouped(headers, key))):
                return parts
    return [headers]


def _repeats(headers: list[Header]) -> bool:
    slices = {(header.instance, frame.position) for header in headers for frame in header.frames}
    return len(slices) > REPEATED * len({position for _, position in slices})
