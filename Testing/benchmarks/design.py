"""Whether designed implants go in, and what that costs, measured on their files.

    python Testing/benchmarks/design.py WORK_DIR [--skulls 3]

prints the tables of docs/benchmarks.md, and then the processor times.
"""

import argparse
import json
import sys
import time
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from reconstruction import DEFECTS, SHARED, VALIDATION, defective_and_implant, print_table  # which sets the path
from scipy.spatial import cKDTree

import cranioshape
import insertion
import measures

SHAPED = cranioshape.Design(thickness_mm=4, clearance_mm=0.6, hole_diameter_mm=3)
BONE_HU, NOISE_MM3 = 250, 15  # bone in a CT, as the manual defines it
FROM_BONE_MM, RAYS = 6.0, 200


def bone_points(image, around, is_ct):
    """The bone's surface near some points, and the centres of all its voxels."""
    if is_ct:
        pieces = sitk.ConnectedComponent(image > BONE_HU)
        kept = sitk.RelabelComponent(pieces, round(NOISE_MM3 / np.prod(image.GetSpacing())))
        image = sitk.Mask(image, (pieces == 0) | (kept != 0))
    near = measures.crop_around(image, around, 20.0)
    surface = (
        measures.level_surface(near, sitk.GetArrayFromImage(near), BONE_HU) if is_ct else measures.mask_surface(near)
    )
    voxels = np.argwhere(sitk.GetArrayViewFromImage(image) > BONE_HU * is_ct)
    return surface[0], voxels[:, ::-1] @ measures.index_to_world(image) + image.GetOrigin()


def measure(result, settings, bone, folder):
    start = time.process_time()
    cranioshape.design(result, settings).save(folder, case="case", confirm=True)
    seconds = time.process_time() - start
    report, rows = json.loads((folder / "report.json").read_bytes()), []
    skull = measures.solid_report(next(folder.glob("*restored-skull.stl")), crossings=False)
    for entry, patch in zip(report["implants"], result.plan.implants, strict=True):
        mesh, solid = measures.read_surface(folder / entry["file"])[:2], measures.solid_report(folder / entry["file"])
        (volume, *others), direction = solid["shell_volumes"], entry["direction_lps"]
        outer = np.flatnonzero(patch.outer)[:: patch.outer.sum() // (4 * RAYS) + 1]
        outer = outer[cKDTree(bone[0]).query(patch.shell.points[outer])[0] > FROM_BONE_MM][::4]
        normals = patch.shell.normals[outer]
        thickness = insertion.thicknesses(mesh, patch.shell.points[outer] + normals, -normals)
        anatomical = patch.shell.points, patch.shell.cells
        rows.append(
            entry
            | {
                "sound": solid["watertight"] and not solid["crossings"] and not others and volume > 0,
                "goes in": entry["insertable"] and not insertion.collisions(mesh, np.concatenate(bone), direction),
                "patch goes in": entry["insertable"] and not insertion.collisions(anatomical, bone[0], direction),
                "clearance": insertion.clearance(mesh, bone[0], direction),
                "thickness": thickness,
                "kept": volume / patch.shell.volume,
                "skull": skull["watertight"],
                "skull MB": next(folder.glob("*restored-skull.stl")).stat().st_size / 1e6,
                "seconds": seconds,
            }
        )
    return rows


def run_case(image, is_ct, model, work, shaped):
    start = time.process_time()
    result = cranioshape.reconstruct(image, model=model)
    seconds = time.process_time() - start
    bone = bone_points(image, np.concatenate([shell.points for shell in result.implants]), is_ct)
    plain = [row | {"reconstruction": seconds} for row in measure(result, cranioshape.Design(), bone, work / "case")]
    print([{k: v for k, v in row.items() if k not in ("thickness", "settings")} for row in plain], file=sys.stderr)
    return plain, measure(result, SHAPED, bone, work / "case") if shaped else []


def count(rows, name):
    return f"{sum(bool(row[name]) for row in rows)} of {len(rows)}"


def mean_and_worst(values, style):
    return f"{np.mean(values):{style}} ({np.max(values):{style}})"


def fit(rows):
    return {
        "Sound STL": count(rows, "sound"),
        "Goes in": count(rows, "goes in"),
        "Least clearance, mm": f"{min(row['clearance'] for row in rows):.2f}",
    }


def by_default(rows):
    gaps = [row["rim_gap_mm"] for row in rows]
    return fit(rows) | {
        "The patch would": count(rows, "patch goes in"),
        "Least thickness, mm": f"{min(row['thickness'].min() for row in rows):.2f}",
        "Undercut, %": mean_and_worst([100 * row["undercut_share"] for row in rows], ".1f"),
        "Volume kept, %": f"{np.mean([100 * row['kept'] for row in rows]):.0f}",
        "Rim gap, mm": mean_and_worst([gap["p95"] for gap in gaps], ".1f"),
        "Widest, mm": f"{max(gap['most'] for gap in gaps):.1f}",
        "Watertight skull": count(rows, "skull"),
    }


def as_shaped(rows):
    thickness = np.concatenate([row["thickness"] for row in rows])
    figures = np.percentile(thickness[thickness > 0], [5, 50, 95])  # the other rays pass through holes
    return fit(rows) | {
        "Thickness, mm": "{1:.2f} ({0:.2f} to {2:.2f})".format(*figures),
        "Holes": str(sum(row["holes"] for row in rows)),
    }


def costs(rows):
    names = {"reconstruction": "Reconstruction, s", "seconds": "Design and export, s", "skull MB": "Skull, MB"}
    return {title: f"{np.median([row[name] for row in rows]):.1f}" for name, title in names.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--skulls", type=int, default=3, help="how many of the validation skulls")
    parser.add_argument("--kinds", nargs="*", choices=DEFECTS, default=DEFECTS)
    args = parser.parse_args()
    model, plain, shaped = cranioshape.load_model(), {}, {}

    def add(kind, image, is_ct, first):
        for table, rows in zip((plain, shaped), run_case(image, is_ct, model, args.work, first), strict=True):
            table.setdefault(kind, []).extend(rows)

    for kind in args.kinds:
        for number, skull in enumerate(sorted(VALIDATION.glob("complete/*.nrrd"))[: args.skulls]):
            add(kind, defective_and_implant(kind, skull, args.work)[0], False, number == 0)
    add("`frontal_defect`", sitk.ReadImage(SHARED / "data/ct/frontal_defect.nrrd"), True, True)
    for summarise, table in ((by_default, plain), (as_shaped, shaped), (costs, plain)):
        print_table(summarise, table)


if __name__ == "__main__":
    main()
