"""Accuracy, calibration, rim and false alarms of `reconstruct`, on skulls that the model has not seen.

    python Testing/benchmarks/reconstruction.py WORK_DIR

prints the tables of docs/benchmarks.md. Each finished case is kept in WORK_DIR, so a stopped run resumes; results
are kept apart by the package's source and the model, so none outlives a change to either.
"""

import argparse
import hashlib
import json
import sys
from pathlib import Path

import numpy as np
import SimpleITK as sitk

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = [str(ROOT / "SkullModel"), str(ROOT / "Testing")]

import cranioshape  # noqa: E402
import measures  # noqa: E402
from cases import reoriented, resampled_upright  # noqa: E402
from cranioshape.io.models import DEFAULT_MODEL  # noqa: E402

SHARED = ROOT.parent / "shared"
VALIDATION = SHARED / "data/skullfix/validation"
DEFECTS = ["skullfix", "hemicraniectomy", "bifrontal", "small", "frontoorbital"]
INTACT = {
    "intact": lambda image, seed: image,
    "intact-turned": reoriented,
    "intact-resampled": lambda image, seed: resampled_upright(reoriented(image, seed + 1000)),
}
RIM_BANDS = {"under 5 mm": (0, 5), "5 to 20 mm": (5, 20), "over 20 mm": (20, np.inf)}


def defective_and_implant(kind, complete, work):
    if kind == "skullfix":
        implant = sitk.ReadImage(complete.parents[1] / "implant" / complete.name) != 0
        given = complete.parents[1] / "defective" / complete.name
        return sitk.ReadImage(given) if given.exists() else (sitk.ReadImage(complete) != 0) & (implant == 0), implant
    return [sitk.ReadImage(file) for file in cut_files(kind, complete, work)]


def cut_files(kind, complete, work):
    files = [work / "cuts" / f"{kind}-{complete.stem}-{part}.nrrd" for part in ("defective", "implant")]
    if not files[1].exists():
        files[1].parent.mkdir(parents=True, exist_ok=True)
        images = measures.load_tool(SHARED, "cut_defect").cut(sitk.ReadImage(complete), kind, int(complete.stem))
        for image, file in zip(images, files, strict=True):
            sitk.WriteImage(image, file, True, 1)
    return files


def measure_defect(kind, complete, model, work, folder):
    defective, implant = defective_and_implant(kind, complete, work)
    result = cranioshape.reconstruct(defective, model=model)
    result.save(folder, confirm=True)
    masks = (sitk.GetArrayFromImage(i) != 0 for i in (sitk.ReadImage(folder / "implant.nrrd"), implant, defective))
    predicted, true, bone = masks
    row = measures.load_tool(SHARED, "score").score(predicted, true, defective.GetSpacing()[::-1], bone)
    row |= {"report": result.report, "overlap": int((predicted & bone).sum())}
    if result.implants:
        truth = measures.Truth(defective, implant, np.concatenate([shell.points for shell in result.implants]))
        row |= {name: np.percentile(mm, 95) for name, mm in truth.rim(folder / "implant.stl").items()}
        row |= measures.solid_report(folder / "implant.stl")
        points = truth.errors(folder / "reconstruction.vtp")
        inside, distance = points["error"] <= 1.96 * points["sd"], points["from_rim"]
        groups = {"all": distance >= 0, "outer": points["outer"], "inner": ~points["outer"]}
        groups |= {name: (distance >= low) & (distance < high) for name, (low, high) in RIM_BANDS.items()}
        row["coverage"] = {name: [np.mean(inside & group), np.mean(group)] for name, group in groups.items()}
    for name in ("reconstruction.vtp", "implant.stl"):  # 100 MB a case
        (folder / name).unlink(missing_ok=True)
    return row


def measure_intact(kind, complete, model):
    image = INTACT[kind](sitk.ReadImage(complete), int(complete.stem))
    return {"report": cranioshape.reconstruct(image, model=model).report}


def kept_row(results, name, measure, *arguments):
    if not (stored := results / f"{name}.json").exists():
        stored.write_text(json.dumps(measure(*arguments), default=float))
    return json.loads(stored.read_text())


def run_case(kind, complete, model, work, results):
    name = f"{kind}-{complete.stem}"
    if kind in INTACT:
        row = kept_row(results, name, measure_intact, kind, complete, model)
    else:
        row = kept_row(results, name, measure_defect, kind, complete, model, work, results / name)
    figures = " ".join(f"{name} {row[name]:.3f}" for name in ("dsc", "bdsc", "hd95", "step", "gap") if name in row)
    print(kind, complete.stem, row["report"]["status"], len(row["report"]["defects"]), figures, file=sys.stderr)
    return row


def accuracy(rows):
    def column(name):
        return np.array([row[name] for row in rows if name in row])

    return {
        "`ok`": f"{sum(row['report']['status'] == 'ok' for row in rows)} of {len(rows)}",
        "Dice": f"{column('dsc').mean():.3f}",
        "Lowest Dice": f"{column('dsc').min():.3f}",
        "Border Dice": f"{column('bdsc').mean():.3f}",
        "HD95, mm": f"{column('hd95').mean():.2f}",
        "Step, mm": f"{column('step').mean():.2f} ({column('step').max():.2f})",
        "Gap, mm": f"{column('gap').mean():.2f} ({column('gap').max():.2f})",
        "Sound STL": f"{sum(map(is_sound, rows))} of {len(rows)}",
        "Voxels in bone": str(column("overlap").sum()),
    }


def is_sound(row):
    volumes = row.get("shell_volumes", [])
    one_each = len(volumes) == len(row["report"]["defects"]) > 0
    return one_each and row["watertight"] and not row["crossings"] and min(volumes) > 0


def coverage(rows):
    """Each case counts the same, however large its defect. A group with under 1 % of the points is left blank."""
    cases = [row["coverage"] for row in rows if "coverage" in row]
    totals = {name: np.sum([case[name] for case in cases], axis=0) for name in cases[0]}
    least = 0.01 * len(cases)
    return {
        name.capitalize(): f"{100 * hit / share:.1f}" if share > least else "" for name, (hit, share) in totals.items()
    }


def false_alarms(rows):
    statuses = [row["report"]["status"] for row in rows]
    return {f"`{status}`": str(statuses.count(status)) for status in ("no_defect_found", "ok", "unreliable")}


def print_table(summarise, results):
    table = {kind: summarise(rows) for kind, rows in results.items()}
    if table:
        names = list(next(iter(table.values())))
        lines = [["Cases", *names], ["---"] * (len(names) + 1), *([kind, *row.values()] for kind, row in table.items())]
        print("\n".join(f"| {' | '.join(line)} |" for line in lines), end="\n\n")


def results_folder(work, model=DEFAULT_MODEL):
    sources = [model, Path(measures.__file__), *sorted((ROOT / "SkullModel/cranioshape").rglob("*.py"))]
    results = work / hashlib.sha256(b"".join(file.read_bytes() for file in sources)).hexdigest()[:12]
    results.mkdir(parents=True, exist_ok=True)
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--kinds", nargs="+", choices=[*DEFECTS, *INTACT], default=[*DEFECTS, *INTACT])
    parser.add_argument("--model", type=Path, default=DEFAULT_MODEL)
    parser.add_argument(
        "--skulls", nargs="+", type=Path, help="complete skulls outside the model (default: validation)"
    )
    args = parser.parse_args()
    skulls = args.skulls or sorted(VALIDATION.glob("complete/*.nrrd"))
    results = results_folder(args.work, args.model)
    model = cranioshape.load_model(args.model)
    rows = {kind: [run_case(kind, skull, model, args.work, results) for skull in skulls] for kind in args.kinds}
    for summarise, kinds in ((accuracy, DEFECTS), (coverage, DEFECTS), (false_alarms, INTACT)):
        print_table(summarise, {kind: rows[kind] for kind in kinds if kind in rows})


if __name__ == "__main__":
    main()
