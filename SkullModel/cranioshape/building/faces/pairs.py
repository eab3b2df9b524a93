"""The heads in a folder, each a scan or a pair of files, and their rows in a table of attributes."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path, PurePosixPath

from cranioshape.building.cases import SCAN_ENDINGS, Case, find_cases
from cranioshape.errors import InputError
from cranioshape.io.meshes import MESH_READERS
from cranioshape.workflows.inputs import File

_ROLES = {"skull": "skull", "bone": "skull", "skin": "skin", "face": "skin"}
_ROLE = re.compile(rf"(?<![^\W\d_])({'|'.join(_ROLES)})(?![^\W\d_])", re.IGNORECASE)
_BETWEEN = " _-./"
_MOST_NAMED = 12


@dataclass(frozen=True)
class Pair:
    """Without a `skin`, the `skull` is a scan that shows both."""

    name: str
    skull: Case
    skin: Case | None = None

    def digest(self) -> str:
        return " ".join(case.digest() for case in (self.skull, self.skin) if case)


def find_pairs(source: File | Sequence[File], skip: Collection[Path] = ()) -> tuple[list[Pair], dict[str, str]]:
    """The heads, and by name why each other file is none. Raises `InputError` if a file lacks its partner.

    Two files are a pair if their paths differ only in the words skull or bone, and skin or face.
    """
    cases = find_cases(source, skip)
    halves = defaultdict[str, dict[str, list[Case]]](lambda: {"skull": [], "skin": []})
    pairs, unmatched = [], []
    for case in (case for case in cases if not case.problem):
        if roles := list(_ROLE.finditer(stem := _stem(case.name))):
            before, after = stem[: roles[-1].start()].strip(_BETWEEN), stem[roles[-1].end() :].strip(_BETWEEN)
            halves[f"{before}/{after}".strip("/").casefold()][_ROLES[roles[-1][1].lower()]].append(case)
        else:
            halves[f"\0{case.name}"]["skull"].append(case)
    for key, found in halves.items():
        if len(found["skull"]) == len(found["skin"]) == 1:
            pairs.append(Pair(_name(found["skull"][0], key), found["skull"][0], found["skin"][0]))
            continue
        alone = found["skull"] + found["skin"]
        # A scan may well be called "face CT".
        whole = not all(found.values()) and not any(case.name.lower().endswith(tuple(MESH_READERS)) for case in alone)
        pairs += [Pair(_stem(case.name), case) for case in alone if whole]
        unmatched += [case.name for case in alone if not whole]
    if unmatched:
        raise InputError(
            f"These files are not one skull with one skin: {listed(unmatched)}. "
            "Name each pair as NAME_skull.stl and NAME_skin.stl, or take the files out."
        )
    names = [pair.name for pair in pairs]
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"Several heads are called {listed(twice)}. Keep one of each, or rename them.")
    return sorted(pairs, key=lambda pair: pair.name), {case.name: case.problem for case in cases if case.problem}


def rows_for[Row](names: Sequence[str], rows: Mapping[str, Row], table: str) -> tuple[dict[str, Row], list[str]]:
    """Each head's row, and the subjects of those left over. A subject is a head's path, or a folder or file in it."""
    owners = defaultdict[str, set[str]](set)
    for name in names:
        for key in {name, *PurePosixPath(name).parts, *map(str, PurePosixPath(name).parents)}:
            owners[_key(key)].add(name)
    exact, found, strays = {_key(name): {name} for name in names}, dict[str, str](), []
    exact |= {name: {name} for name in names}
    for subject in rows:
        key = _key(_stem(subject))
        heads = exact.get(_stem(subject)) or (owners[key] if len(owners[key]) == 1 else exact.get(key, owners[key]))
        if len(heads) > 1:
            raise InputError(f"In {table}, {subject} could be {listed(sorted(heads))}. Give its whole path.")
        for head in heads:
            if found.setdefault(head, subject) != subject:
                raise InputError(f"In {table}, both {found[head]} and {subject} stand for {head}. Keep one.")
        strays += [subject] * (not heads)
    if lacking := [name for name in names if name not in found]:
        guesses = {each: get_close_matches(each, lacking, 1) for each in strays}
        spare = [f"{each} (did you mean {guess[0]}?)" if guess else each for each, guess in guesses.items()]
        raise InputError(
            f"{table} has no row for {listed(lacking)}."
            + f" It has rows for no head: {listed(spare)}." * bool(spare)
            + " Give each head a row under its file's name."
        )
    return {name: rows[found[name]] for name in names}, strays


def listed(names: Iterable[str]) -> str:
    names = list(names)
    return ", ".join(names[:_MOST_NAMED]) + f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)


def _stem(name: str) -> str:
    endings = [ending for ending in (".seg.nrrd", *SCAN_ENDINGS) if name.lower().endswith(ending)]
    return name[: -len(endings[0])] if endings else name


def _name(skull: Case, key: str) -> str:
    """The pair's key in the file's own capitals."""
    stem = _stem(skull.name)
    start = stem.casefold().find(key)
    return (stem[start : start + len(key)] if start >= 0 else key) or stem


def _key(name: str) -> str:
    """A spreadsheet drops the zeros before a number."""
    name = name.replace("\\", "/").casefold()
    return name.lstrip("0") or "0" if name.isdecimal() else name
