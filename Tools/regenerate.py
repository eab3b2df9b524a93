"""Measure every table of the manual again, and draw its pictures. It takes several hours, and resumes.

    .venv/bin/pip install itk-elastix rustcpd
    .venv/bin/python Tools/regenerate.py WORK_DIR [STEP...]

Each step's output is kept in WORK_DIR/printed; delete one to run it again. A table that a step prints takes the place
of the one in the manual that has its header and first row label. The sentences around the tables are left for you.
"""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGES = ROOT / "docs/benchmarks.md", ROOT / "docs/slicer.md"
_TABLE = re.compile(r"(?:^\|.*\n)+", re.MULTILINE)
_WITH_WORK = (
    "segmentation", "segmentation_peers", "reconstruction", "speed", "craniofacial", "design", "faces",
    "face_training", "completion", "building", "large",
)  # fmt: skip
_ALONE = "arrivals", "fitting", "anatomy", "scaling", "population"


def steps(work: Path) -> dict[str, list[object]]:
    core, scene, folder = sys.executable, ROOT / ".venv-5.12/bin/python", "Testing/benchmarks"
    return {
        **{name: [core, f"{folder}/{name}.py", work] for name in _WITH_WORK},
        **{name: [core, f"{folder}/{name}.py"] for name in _ALONE},
        "registration": [core, f"{folder}/registration.py", work, "--every", 4],
        **{name: [scene, f"{folder}/{name}.py"] for name in ("panel", "startup")},
        "thesis": [core, "-m", "thesis", "docs/figures"],
        "screenshots": [scene, "-m", "host.screenshots"],
        "commands": [core, "Tools/commands.py"],
    }


def spliced(page: str, printed: str) -> tuple[str, list[str]]:
    """The page with the printed tables, and the keys of those for which it has no place."""
    tables = {_key(table): table for table in _TABLE.findall(printed)}
    page = _TABLE.sub(lambda old: tables.pop(_key(old[0]), old[0]), page)
    return page, list(tables)


def _key(table: str) -> str:
    header, _, first, *_ = [*table.splitlines(), "|"]
    return f"{header} {first.split('|')[1]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("steps", nargs="*", metavar="STEP", help=", ".join(steps(Path())))
    args = parser.parse_args()
    commands, folder = steps(args.work.resolve()), args.work / "printed"
    if unknown := set(args.steps) - set(commands):
        parser.error(f"there is no step {min(unknown)}")
    folder.mkdir(parents=True, exist_ok=True)
    paths = os.pathsep.join([str(ROOT / "SkullModel"), str(ROOT / "Testing"), os.environ.get("PYTHONPATH", "")])
    for name in args.steps or commands:
        if not (kept := folder / f"{name}.md").exists():
            print(f"Running {name}", file=sys.stderr)
            command, environment = list(map(str, commands[name])), os.environ | {"PYTHONPATH": paths}
            kept.write_bytes(subprocess.check_output(command, cwd=ROOT, env=environment))
        homeless = []
        for page in PAGES:
            text, left = spliced(page.read_text("utf-8"), kept.read_text("utf-8"))
            page.write_text(text, encoding="utf-8")
            homeless.append(set(left))
        for key in set.intersection(*homeless):
            print(f"The manual has no place for a table in {kept}: {key}", file=sys.stderr)


if __name__ == "__main__":
    main()
