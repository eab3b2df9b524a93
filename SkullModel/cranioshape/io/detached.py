"""The files in which a volume's header says that its voxels are."""

import os
import re
from itertools import islice
from pathlib import Path

_HEADER_BYTES = 2**20
_MOST_FILES = 10_000
_DATA_FIELD = re.compile(r"^(?:data ?file *:|ElementDataFile *=) *(.*?)\s*$", re.MULTILINE | re.IGNORECASE)
_NUMBERED = re.compile(r"(.*%\d{0,2}d\S*) +(-?\d+) +(-?\d+) +(-?[1-9]\d*)(?: +\d+)?")


def data_files(header: Path) -> list[Path]:
    """For NRRD, MetaImage and Analyze. They may not exist. A file that holds its own voxels has none."""
    if found := re.fullmatch(r"(.*)\.(hdr)(\.gz)?", header.name, re.IGNORECASE):
        endings = (".IMG", ".IMG.GZ") if found[2].isupper() else (".img", ".img.gz")
        choices = [header.with_name(found[1] + ending) for ending in endings]
        return [next(filter(os.path.exists, choices), choices[0])]
    if header.suffix.lower() not in (".nhdr", ".mhd"):
        return []
    with header.open("rb") as file:
        text = file.read(_HEADER_BYTES).decode(errors="surrogateescape").partition("\0")[0]
    if not (field := _DATA_FIELD.search(text)) or field[1].upper() == "LOCAL":
        return []
    if re.fullmatch(r"LIST( .*)?", field[1]):
        names = [line.strip() for line in text[field.end() :].splitlines() if line.strip()]
    elif (numbered := _NUMBERED.fullmatch(field[1])) and numbered[1].count("%") == 1:
        first, last, step = map(int, numbered.groups()[1:])
        numbers = range(first, last + (1 if step > 0 else -1), step)
        names = [numbered[1] % number for number in islice(numbers, _MOST_FILES)]
    else:
        names = [field[1]]
    return [Path(os.path.normpath(header.parent / name)) for name in names]
