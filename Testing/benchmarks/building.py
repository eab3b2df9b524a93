"""Time and memory of `cranioshape build`, a killed build, and a build from damaged skulls.

    python Testing/benchmarks/building.py WORK_DIR [--only speed damage]

prints the tables of docs/benchmarks.md. `speed` needs Linux, an idle machine and an empty WORK_DIR. `damage` resumes,
and reuses the clean build that `speed` leaves.
"""

import argparse
import json
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from reconstruction import ROOT, SHARED, VALIDATION, print_table
from speed import run

import cranioshape
import damage
import fitting

DATA = SHARED / "data"
SKULLS = [file for part in ("complete", "partial") for file in sorted(DATA.glob(f"skullfix/train/{part}/*.nrrd"))]
MANDIBLES, ATLAS = DATA / "mandibles/train", ["--reference", DATA / "reference_bones/bones"]
EVERYTHING = [SKULLS[0].parent, SKULLS[-1].parent, MANDIBLES]
BACK = ("left parietal", "right parietal", "occipital")  # where the partial skulls have the data set's own defect


def start(inputs, output, options=()):
    command = [sys.executable, "-m", "cranioshape", "build", *inputs, "-o", output, *options]
    return subprocess.Popen(command, cwd=ROOT / "SkullModel", stdout=subprocess.DEVNULL)


def build(inputs, output, options=()):
    """Seconds, and the peak of resident memory in GB: of the main process, and of any worker."""
    begun, process, peaks = time.perf_counter(), start(inputs, output, options), {}
    while process.poll() is None:
        with suppress(OSError, IndexError):
            lists = Path(f"/proc/{process.pid}/task").glob("*/children")
            for pid in (process.pid, *(int(child) for file in lists for child in file.read_text().split())):
                peaks[pid] = int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9
        time.sleep(0.3)
    if process.returncode:
        raise SystemExit(f"The build of {output} ended with {process.returncode}")
    return time.perf_counter() - begun, peaks.pop(process.pid), max(peaks.values(), default=0)


def speed(work):
    validation, rows = sorted(VALIDATION.glob("complete/*.nrrd")), {}
    for name, inputs, skulls, options in (
        ("10 skulls", validation[:10], validation[:10], []),
        ("40 skulls", validation + SKULLS[:20], validation + SKULLS[:20], []),
        ("154 skulls and 27 mandibles, from the atlas", EVERYTHING, SKULLS, ATLAS),
    ):
        some = skulls[:: len(skulls) // 5]
        floors = [run(SHARED / "tools/floor.py", file, work / "floor.nrrd")[0] for file in some]
        seconds, *memory = build(inputs, work / ("skull.npz" if options else f"{name}.npz"), options)
        floors += [run(SHARED / "tools/floor.py", file, work / "floor.nrrd")[0] for file in some]
        rows[name] = seconds / len(skulls), np.mean(floors), *memory
        print(name, rows[name], file=sys.stderr)

    def summarise(row):
        names = "Per skull, s", "floor.py, s", "Main process, GB", "Worker, GB"
        return {"Ratio": f"{row[0] / row[1]:.1f}"} | {
            name: f"{value:.2f}" for name, value in zip(names, row, strict=True)
        }

    print_table(summarise, rows)
    process = start(validation[:10], work / "killed.npz")
    while len(list(work.glob("killed.build/cache/case-*"))) < 5:
        time.sleep(0.1)
    process.kill()
    process.wait()
    build(validation[:10], work / "killed.npz")
    ours, unbroken = (np.load(work / f"{name}.npz") for name in ("killed", "10 skulls"))
    print(
        "Killed after 5 of 10 and resumed, every array is the same:",
        all(np.array_equal(ours[k], unbroken[k]) for k in unbroken),
    )


def repairs(model_file):
    report = json.loads((model_file.with_suffix(".build") / "report.json").read_text("utf-8"))
    return {Path(case["name"]).stem: case for case in report["cases"]}


def prepare(file, seed, flagged, work):
    """Copy a skull, with synthetic damage if it has a seed, and note the truth about its regions."""
    copy, truth = work / "damaged" / file.parent.name / file.name, work / "truth" / f"{file.stem}.json"
    if not truth.exists():
        for folder in (copy.parent, truth.parent):
            folder.mkdir(parents=True, exist_ok=True)
        model, image = cranioshape.load_model(work / "skull.npz").part("cranium"), sitk.ReadImage(file)
        surface, unknown = cranioshape.fit(image, model=model).surface, BACK * (file.parent.name == "partial")
        shown = damage.shown_regions(image, surface, list(model.info["regions"]), model.point_data["region"])
        hit, touched = {}, set()
        if seed is None:
            shutil.copy(file, copy)
        else:
            harm = damage.Damage(image, surface, model, np.random.default_rng(seed))
            for kind in np.random.default_rng(seed).permutation(damage.KINDS):
                harm.add(str(kind), [*unknown, *flagged])
            sitk.WriteImage(harm.result, copy, True, 1)
            hit, touched = (
                {name: kind for name, kind in harm.hit.items() if name not in (*unknown, *flagged)},
                harm.touched,
            )
        truth.write_text(json.dumps([hit, sorted(set(shown) - touched - set(unknown))]))
    return json.loads(truth.read_text())


def modes_error(model_file, file):
    model = cranioshape.load_model(model_file)
    return fitting.run_case(model.parts.get("cranium", model), file, [False])[0, :, :2].mean(1)


def damaged(work):
    if not (work / "skull.npz").exists():
        build(EVERYTHING, work / "skull.npz", ATLAS)
    clean, chosen = (
        repairs(work / "skull.npz"),
        np.random.default_rng(7).permutation(len(SKULLS))[: len(SKULLS) // 3 + 1],
    )
    with ProcessPoolExecutor() as pool:
        jobs = [
            pool.submit(prepare, file, number if number in chosen else None, list(clean[file.stem]["repaired"]), work)
            for number, file in enumerate(SKULLS)
        ]
        truths = [job.result() for job in jobs]
    build([work / "damaged"], work / "damaged.npz", ATLAS)
    cases, flags = repairs(work / "damaged.npz"), defaultdict(list)
    for file, (hit, sound) in zip(SKULLS, truths, strict=True):
        case = cases[file.stem]
        for region, kind in (*hit.items(), *((region, "sound") for region in sound)):
            flags[kind].append(region in case["repaired"] or case["outcome"] == "refused")
    rows = {kind: flags[kind] for kind in damage.KINDS[:3]}
    rows |= {"those three": np.concatenate(list(rows.values())), "dent": flags["dent"], "sound": flags["sound"]}
    print_table(lambda row: {"Regions": str(len(row)), "Flagged, %": f"{100 * np.mean(row):.1f}"}, rows)
    print("Refused:", [case["name"] for case in cases.values() if case["outcome"] == "refused"])
    files = sorted(VALIDATION.glob("complete/*.nrrd"))
    with ProcessPoolExecutor() as pool:
        errors = {
            name: np.mean(list(pool.map(modes_error, [work / f"{stem}.npz"] * len(files), files)), axis=0)
            for name, stem in (("clean", "skull"), ("damaged", "damaged"))
        }
    print_table(lambda row: {"Vault, mm": f"{row[0]:.3f}", "Base and face, mm": f"{row[1]:.3f}"}, errors)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", nargs="+", choices=["speed", "damage"], default=["speed", "damage"])
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    for name in args.only:
        {"speed": speed, "damage": damaged}[name](args.work.absolute())


if __name__ == "__main__":
    main()
