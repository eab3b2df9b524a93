"""The ways in which the skull's landmarks are written."""

import re
from collections.abc import Collection

from cranioshape.fitting.landmarks import words_of

_OTHER_NAMES = {
    "nasion": "n na", "glabella": "g gl", "bregma": "b br", "lambda": "l la", "opisthocranion": "op", "inion": "i in",
    "basion": "ba", "opisthion": "o", "rhinion": "rhi", "acanthion": "ans anteriornasalspine", "prosthion": "pr",
    "staphylion": "sta", "frontomalare_orbitale": "fmo", "orbitale": "or", "supraconchion": "sk",
    "frontotemporale": "ft", "alare": "al", "zygomaxillare": "zm", "zygion": "zy", "porion": "po", "mastoidale": "ms",
    "euryon": "eu", "pterion": "pt", "asterion": "ast", "infradentale": "id", "pogonion": "pg pog", "gnathion": "gn",
    "menton": "me", "condylion": "co cd", "condylion_laterale": "cdl", "coronion": "cr", "gonion": "go",
}  # fmt: skip
_SIDES = {"left": "l lt left sin", "right": "r rt right dex"}


def spelt_out(label: str, known: Collection[str]) -> str:
    """The `known` name that a label stands for, as "ZyL", "R porion" or "Nasion (N)" do. Else the label itself."""
    if any(words_of(label) == words_of(name) for name in known):
        return label
    for text in (label, re.sub(r"\(.*\)", "", label)):
        letters = "".join(re.findall(r"[^\W_]+", text.casefold()))
        if len(names := [name for name in known if letters in _spellings(name)]) == 1:
            return names[0]
    return label


def _spellings(name: str) -> set[str]:
    stem, _, side = name.rpartition("_")
    stem, sides = (stem, _SIDES[side].split()) if side in _SIDES else (name, [""])
    stems = [stem.replace("_", ""), *_OTHER_NAMES.get(stem, "").split()]
    return {form for each in stems for word in sides for form in (each + word, word + each)}
