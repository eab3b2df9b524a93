"""Every file under some folders, whatever their links and permissions."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

_LITTER = {".ds_store", "thumbs.db", "desktop.ini"}


def walk(
    roots: Iterable[Path], is_skipped: Callable[[Path], bool] = lambda _: False
) -> Iterator[tuple[Path, str | None]]:
    """Each file with None, and whatever cannot be read with the reason. Links are followed, to each folder once."""
    waiting, met, searched = deque(roots), set[Path](), set[Path]()
    while waiting:
        path = waiting.popleft()
        if path in met or path.name.lower() in _LITTER or path.name.startswith("._") or is_skipped(path):
            continue
        met.add(path)
        try:
            if path.is_file():
                path.open("rb").close()
                yield path, None
            elif not path.is_dir():
                yield path, _why_no_file(path)
            elif (real := real_path(path)) in searched or (path.is_symlink() and real in path.parents):
                yield path, "It is a link to a folder that is searched already, or that holds it."
            else:
                searched.add(real)
                for child in sorted(path.iterdir(), reverse=True):
                    # Links wait, so that a folder is found under its own name.
                    (waiting.append if os.path.islink(child) else waiting.appendleft)(child)  # noqa: PTH114
        except OSError as error:
            yield path, f"It cannot be read ({error.strerror})."


def real_path(path: Path) -> Path:
    """Unlike `Path.resolve`, this bears a loop of links."""
    return Path(os.path.realpath(path))


def printable(name: object) -> str:
    """A file's name as valid text, with any other bytes as escapes."""
    return os.fsencode(str(name)).decode(errors="backslashreplace").encode(errors="backslashreplace").decode()


def _why_no_file(path: Path) -> str:
    if path.exists():
        return "It is not an ordinary file."
    return "It is a link that leads nowhere." if path.is_symlink() else "It does not exist."
