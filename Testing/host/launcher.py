"""A `PythonSlicer` with the two traits of the real one that matter to a job.

It is a launcher, whose child does the work and outlives it if only the launcher is killed. And it cannot import
cranioshape, or libraries that Slicer lacks, whatever is installed in the test environment.
"""

import shlex
import sys

ABSENT = ("cranioshape", "matplotlib", "tqdm", "PySide6")


def write_launcher(folder):
    blockers = folder / "absent"
    blockers.mkdir(parents=True)
    for name in ABSENT:
        (blockers / f"{name}.py").write_text(f"raise ModuleNotFoundError('{name} is not installed in Slicer')\n")
    launcher = folder / "PythonSlicer"
    # The last line keeps the shell from replacing itself with the interpreter.
    launcher.write_text(
        f'#!/bin/sh\nPYTHONPATH={shlex.quote(str(blockers))} {shlex.quote(sys.executable)} "$@"\nexit $?\n'
    )
    launcher.chmod(0o755)
    return launcher
