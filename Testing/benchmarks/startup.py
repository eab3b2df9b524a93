"""How long `cranioshape --help` takes, and what the extension adds to Slicer's start and to opening a module.

    PYTHONPATH=Testing .venv-5.12/bin/python Testing/benchmarks/startup.py

prints the table of docs/benchmarks.md. Each step is the first of its kind in a new process.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import vtk  # noqa: F401  (Slicer has loaded all of it by the time a module loads)

from host import Application
from host.finder import module_scripts

ROOT = Path(__file__).resolve().parents[2]
RUNS = 5


def seconds(action, *arguments, **options):
    begun = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - begun


def start_and_open(name):
    with tempfile.TemporaryDirectory() as scratch:
        app = Application(Path(scratch))
        times = seconds(app.load_modules, module_scripts(ROOT)), seconds(app.open_panel, name)
        app.close_panels()
    return times


def main():
    command = [sys.executable, "-m", "cranioshape", "--help"]
    times = {"`cranioshape --help`": [seconds(subprocess.check_output, command) for _ in range(RUNS)]}
    # Slicer's bindings of Qt are ready before a module loads. PySide would make each class on its first use.
    os.environ["PYSIDE6_OPTION_LAZY"] = "0"
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh:
        for name in (script.stem for script in module_scripts(ROOT)):
            loading, opening = zip(*fresh.map(start_and_open, [name] * RUNS, 1), strict=True)
            times |= {"Load the three modules": loading, f"Open {name}": opening}
    print("| Step | Median, s |\n| --- | --- |")
    for step, each in times.items():
        print(f"| {step} | {np.median(each):.2f} |")


if __name__ == "__main__":
    main()
