"""Time and memory of `cranioshape reconstruct` as a whole process, in turn with ../shared/tools/floor.py.

    python Testing/benchmarks/speed.py WORK_DIR

prints the table of docs/benchmarks.md. Run it on an idle machine, with Linux.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from reconstruction import ROOT, SHARED, VALIDATION, cut_files, print_table


def run(*arguments, codes=(0,)):
    """Seconds, and the peak of resident memory in GB. The process must end with one of the `codes`."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], cwd=ROOT / "SkullModel", stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if (code := os.waitstatus_to_exitcode(status)) not in codes:
        raise SystemExit(f"{arguments} ended with {code}")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def measure(file, command="reconstruct"):
    with tempfile.TemporaryDirectory() as folder:
        floor, _ = run(SHARED / "tools/floor.py", file, Path(folder, "floor.nrrd"))
        return floor, *run("-m", "cranioshape", command, file, "-o", folder)


def summarise(rows):
    floor, seconds, memory = np.transpose(rows)
    return {
        "floor.py, s": f"{np.median(floor):.2f}",
        "Command, s": f"{np.median(seconds):.2f}",
        "Ratio": f"{np.median(seconds / floor):.1f}",
        "Highest ratio": f"{np.max(seconds / floor):.1f}",
        "Most memory, GB": f"{memory.max():.2f}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    work = parser.parse_args().work.resolve()
    skulls = sorted(VALIDATION.glob("complete/*.nrrd"))[::4]
    # A child's peak memory starts at its parent's, so the cutting happens elsewhere.
    with ProcessPoolExecutor(1) as elsewhere:
        cuts = {
            kind: [files[0] for files in elsewhere.map(partial(cut_files, kind, work=work), skulls)]
            for kind in ("hemicraniectomy", "bifrontal")
        }
    inputs = {
        "skullfix": [VALIDATION / "defective" / skull.name for skull in skulls],
        **cuts,
        "intact": skulls,
        "`frontal_defect.nrrd`, 5 runs": [SHARED / "data/ct/frontal_defect.nrrd"] * 5,
    }
    measure(skulls[0])  # warms the disk cache
    print_table(summarise, {kind: [measure(file) for file in files] for kind, files in inputs.items()})


if __name__ == "__main__":
    main()
