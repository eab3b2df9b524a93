"""What a hospital's folder holds: every file in it, as part of a scan or with the reason why it is none."""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import SimpleITK as sitk

from cranioshape.errors import InputError
from cranioshape.geometry.surface import Surface
from cranioshape.io.conventions import is_dicom
from cranioshape.io.detached import data_files
from cranioshape.io.dicom import read_series
from cranioshape.io.dicom_series import sort_into_series
from cranioshape.io.landmarks import LANDMARK_ENDINGS
from cranioshape.io.listing import printable, real_path, walk
from cranioshape.io.meshes import MESH_READERS
from cranioshape.workflows.inputs import File, load_source
from cranioshape.workflows.saving import digest

BUILD_ENDING, CACHE = ".build", "cache"
SCAN_ENDINGS = (".nrrd", ".nhdr", ".nii", ".nii.gz", ".mha", ".mhd", ".hdr", ".hdr.gz", *MESH_READERS)
_SNIFFED_BYTES = 4096


@dataclass(frozen=True)
class Case:
    """One scan or mesh, or else files with a `problem`: one sentence on why they are no case.

    `name` is unique: the path below the searched folder, and the series where a folder holds several. `files` are
    absolute, and all that is read for the scan.
    """

    name: str
    files: tuple[Path, ...]
    landmarks: Path | None = None
    problem: str | None = None

    def load(self) -> sitk.Image | Surface:
        """Raises `InputError` if the case has a problem, or its files are damaged."""
        if self.problem:
            raise InputError(self.problem)
        if missing := [file for file in self.files if not os.access(file, os.R_OK)]:
            raise InputError(f"{printable(missing[0].name)} is gone or may not be read. Check the folder.")
        return read_series(self.files) if is_dicom(self.files[0]) else load_source(self.files[0])

    def digest(self) -> str:
        """The SHA-256 of the content of files and landmarks, whatever their names. Unreadable files count as empty."""
        parts = [*sorted(map(_digest, self.files)), _digest(self.landmarks) if self.landmarks else ""]
        return hashlib.sha256(" ".join(parts).encode()).hexdigest()


def find_cases(source: File | Sequence[File], skip: Collection[Path] = ()) -> list[Case]:
    """The cases in a folder and its subfolders, or in a list of files and folders, sorted by name.

    Each file is in one case, but for the litter of operating systems, and for what lies in `skip` or in the
    folder of a build. Only headers are read, so a case without a problem may still fail to load.
    """
    given = [source] if isinstance(source, str | os.PathLike) else source
    roots = [Path(os.path.abspath(path)) for path in given]  # noqa: PTH100 - links keep their names
    if isinstance(source, str | os.PathLike) and not os.path.lexists(source):
        raise InputError(f"{printable(source)} does not exist. Check the path.")
    skipped = {real_path(path) for path in skip}

    def is_skipped(path: Path) -> bool:
        real = real_path(path)
        is_build = real.suffix == BUILD_ENDING and os.path.isdir(real / CACHE)  # noqa: PTH112 - never raises
        return is_build or not skipped.isdisjoint([real, *real.parents])

    listed = dict(walk(roots, is_skipped))
    cases = [Case(str(path), (path,), problem=problem) for path, problem in listed.items() if problem]
    files = sorted(path for path, problem in listed.items() if not problem)
    cases += _scans(files)
    taken = {file for case in cases for file in case.files}
    rest = [file for file in files if file not in taken]
    marks = set(filter(_holds_landmarks, rest))
    cases += [Case(str(file), (file,), problem="It is not a scan or a mesh.") for file in rest if file not in marks]
    beside = {file for root in roots for file in _landmarks_beside(root) if file not in listed and not is_skipped(file)}
    return _named(_with_landmarks(cases, marks, beside), roots)


def _scans(files: list[Path]) -> Iterator[Case]:
    """Until `_named`, a case's name is its absolute path."""
    dicom = set(filter(is_dicom, files))
    for file in files:
        if file not in dicom and file.name.lower().endswith(SCAN_ENDINGS):
            case = _single_scan(file)
            dicom -= set(case.files)
            yield case
    found = sort_into_series(dicom)
    places = [os.path.commonpath(series.files) for series in found]
    sharing = Counter(places)
    for series, place in zip(found, places, strict=True):
        yield Case(place if sharing[place] == 1 else f"{place} ({series.label})", series.files, problem=series.problem)


def _single_scan(file: Path) -> Case:
    try:
        data = data_files(file)
        present = [path for path in data if path.is_file()]
    except (OSError, ValueError):
        return Case(str(file), (file,), problem="Its header is damaged.")
    problem = "A file that holds its voxels is missing." if len(present) < len(data) else None
    return Case(str(file), (file, *present), problem=problem)


def _stem(path: Path, endings: Iterable[str]) -> Path:
    ending = next((ending for ending in endings if path.name.lower().endswith(ending)), "")
    return path.parent / path.name[: len(path.name) - len(ending)]


def _holds_landmarks(file: Path) -> bool:
    """By its ending, except that converters leave a plain `.json` of scan settings beside each NIfTI file."""
    name = file.name.lower()
    if name.endswith(".json") and not name.endswith(".mrk.json"):
        with suppress(OSError), file.open("rb") as stream:
            start = stream.read(_SNIFFED_BYTES)
            return b'"markups"' in start or b'"coordinates"' in start
    return name.endswith(LANDMARK_ENDINGS)


def _landmarks_beside(root: Path) -> list[Path]:
    """Those of a scan that was itself named, and not found in a folder."""
    stem = _stem(root, (*SCAN_ENDINGS, ".dcm"))
    files = [Path(f"{stem}{form}") for ending in LANDMARK_ENDINGS for form in (ending, ending.upper())]
    present = list(filter(os.path.isfile, files))
    # Where names ignore case, both forms are one file.
    return list(filter(_holds_landmarks, {str(file).lower(): file for file in reversed(present)}.values()))


def _with_landmarks(cases: list[Case], marks: set[Path], optional: set[Path]) -> list[Case]:
    """Give each landmark file to the scan with its stem, or else to the only scan in the folder with its stem."""
    by_stem, by_folder = defaultdict[Path, list[int]](list), defaultdict[Path, list[int]](list)
    for index, case in enumerate(cases):
        if not case.problem:
            stem = _stem(case.files[0], (*SCAN_ENDINGS, ".dcm"))
            by_stem[stem].append(index)
            for folder in {*case.files[0].parents, _stem(stem, [".seg"])} - {stem}:
                by_folder[folder].append(index)
    owned, strays = defaultdict[int, list[Path]](list), []
    for file in sorted(marks | optional):
        stem = _stem(file, LANDMARK_ENDINGS)
        owners = by_stem[stem] or by_folder[stem]
        if len(owners) == 1 and (file in marks or by_stem[stem] or is_dicom(cases[owners[0]].files[0])):
            owned[owners[0]].append(file)
        elif file in marks:
            which = "several scans have" if owners else "no usable scan has"
            strays.append(Case(str(file), (file,), problem=f"It may hold landmarks, but {which} its name."))
    return [_given(case, owned[index]) for index, case in enumerate(cases)] + strays


def _given(case: Case, marks: list[Path]) -> Case:
    if len(marks) > 1:
        return replace(case, files=(*case.files, *marks), problem=f"It has {len(marks)} landmark files, and not one.")
    return replace(case, landmarks=marks[0]) if marks else case


def _named(cases: list[Case], roots: list[Path]) -> list[Case]:
    try:
        base = Path(os.path.commonpath(roots))
    except ValueError:  # no roots, or on several drives
        base = Path()
    named: dict[str, Case] = {}
    for case in sorted(cases, key=lambda case: (case.name, case.files)):
        path = Path(case.name)
        is_below = base in path.parents
        name = first = printable((path.relative_to(base) if is_below else Path(path.name)).as_posix())
        count = 1
        while name in named:
            name = f"{first} #{(count := count + 1)}"
        named[name] = replace(case, name=name)
    return [named[name] for name in sorted(named)]


def _digest(path: Path) -> str:
    with suppress(OSError):
        if path.is_file():
            return digest(path)
    return hashlib.sha256().hexdigest()
