"""The names of a case's files. Nothing heavy is imported, so a label can be checked as it is typed."""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from cranioshape.errors import InputError

LONGEST_LABEL = 50  # characters; at four bytes each, a name stays under the 255 that file systems allow


@dataclass(frozen=True)
class CaseNames:
    implants: list[str]
    skull: str
    labels: str
    page: str

    @classmethod
    def of(cls, case: str, implants: list[Mapping[str, Any]]) -> "CaseNames":
        """From the label, and the report's `implants`."""
        stem, sides = file_stem(case), {implant["side"] for implant in implants}
        whole = f"{stem}_{'bilateral' if len(sides) > 1 else sides.pop()}" if sides else stem
        each = [
            f"{stem}_{implant['side']}_implant-{implant['number']}{'' if implant['insertable'] else '_undercut'}.stl"
            for implant in implants
        ]
        return cls(each, f"{whole}_restored-skull.stl", f"{whole}_restored-skull.nrrd", f"{whole}_report.html")


def file_stem(case: str) -> str:
    """A label's letters, accents and digits in any script, with one hyphen for each run of anything else."""
    if not isinstance(case, str) or any(unicodedata.category(letter) in ("Cc", "Cs") for letter in case):
        raise InputError("The case label must be one line of text.")
    case = unicodedata.normalize("NFC", case.strip())
    runs = groupby(case, lambda letter: unicodedata.category(letter)[0] in "LMN" or letter == "_")
    stem = "-".join("".join(run) for kept, run in runs if kept)
    if not any(map(str.isalnum, stem)) or len(case) > LONGEST_LABEL:
        raise InputError(f"The case label needs a letter or a digit, and at most {LONGEST_LABEL} characters.")
    return stem
