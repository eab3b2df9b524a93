"""Make the archive for "Install from file" in Slicer's Extensions Manager. It needs Python alone, and no build.

    python3 Tools/package.py [-o FOLDER] [--macos REVISION]

One archive serves Slicer 5.10 and 5.12 on Windows and Linux. On macOS Slicer looks for a folder that is named after its
own revision, so an archive serves one release.
"""

import argparse
import json
import re
import zipfile
from pathlib import Path, PurePosixPath

ROOT = Path(__file__).resolve().parents[1]
NAME = "CranioShape"
SLICER_VERSIONS = ("5.10", "5.12")
# By pattern, so that a scan or a result that was left in a module's folder does not ship.
PATTERNS = (
    "*.py",
    "Resources/**/*.ui",
    "Resources/**/*.svg",
    "Resources/**/*.png",
    "cranioshape/**/*.py",
    "cranioshape/__init__.pyi",
    "cranioshape/py.typed",
    "cranioshape/data/*.*",
)


def module_files(root: Path) -> dict[PurePosixPath, Path]:
    """Every module's files, by their place in the one folder that the modules share once installed."""
    files: dict[str, tuple[PurePosixPath, Path]] = {}
    for module in re.findall(r"^add_subdirectory\((\w+)\)", _cmake(root), re.MULTILINE):
        for file in sorted(file for pattern in PATTERNS for file in (root / module).glob(pattern)):
            place = PurePosixPath(file.relative_to(root / module).as_posix())
            if (key := str(place).lower()) in files:  # Windows and macOS ignore case
                raise SystemExit(f"{files[key][1]} and {file} would be installed as one file. Rename one.")
            files[key] = place, file
    return dict(files.values())


def description(root: Path, version: str) -> str:
    """The .s4ext file, from CMakeLists.txt and the catalog entry. An address that is not set is left out."""
    settings = dict(re.findall(r'^set\(EXTENSION_(\w+) "(.*)"\)', _cmake(root), re.MULTILINE))
    entry = json.loads((root / f"Resources/{NAME}.json").read_bytes())
    fields = {
        "scm": entry["scm_type"],
        "scmurl": entry["scm_url"],
        "scmrevision": version,
        "depends": settings["DEPENDS"],
        "category": entry["category"],
        "contributors": settings["CONTRIBUTORS"],
        "description": settings["DESCRIPTION"],
        "homepage": settings["HOMEPAGE"],
        "iconurl": settings["ICONURL"],
        "screenshots": settings["SCREENSHOTURLS"],
    }
    return "".join(f"{key} {value}\n" for key, value in fields.items() if value)


def write_archive(root: Path, folder: Path, macos_revision: int | None = None) -> Path:
    package = (root / "SkullModel/cranioshape/__init__.py").read_text(encoding="utf-8")
    [version] = re.findall(r'^__version__ = "(.*)"', package, re.MULTILINE)
    top = tree = f"{NAME}-{version}"
    if macos_revision is not None:
        top = f"{top}-macos-{macos_revision}"
        tree = f"{top}/Slicer.app/Contents/Extensions-{macos_revision}/{NAME}"
    files, described, path = module_files(root), description(root, version), folder / f"{top}.zip"
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for slicer in (f"Slicer-{each}" for each in SLICER_VERSIONS):
            archive.writestr(f"{tree}/share/{slicer}/{NAME}.s4ext", described)
            for place, file in files.items():
                archive.write(file, f"{tree}/lib/{slicer}/qt-scripted-modules/{place}")
        archive.write(root / "LICENSE.txt", f"{tree}/LICENSE.txt")
    return path


def _cmake(root: Path) -> str:
    return (root / "CMakeLists.txt").read_text(encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "dist", metavar="FOLDER", help="default: dist")
    parser.add_argument("--macos", type=int, metavar="REVISION", help="what slicer.app.revision gives in that Slicer")
    arguments = parser.parse_args()
    print(write_archive(ROOT, arguments.output, arguments.macos))


if __name__ == "__main__":
    main()
