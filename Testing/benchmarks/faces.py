"""The default face against real skin, each head left out of its training.

    python Testing/benchmarks/faces.py WORK_DIR

prints the tables of docs/benchmarks.md. The skulls and skins are kept in WORK_DIR; empty it after a change to the fit.
"""

import argparse
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
from reconstruction import ROOT, SHARED, print_table

sys.path.append(str(ROOT / "Tools"))

from rebuild_face import HEADS, head_in, learned

import cranioshape
import measures
from cranioshape.workflows.face import face_on
from cranioshape.workflows.face_result import BUILDS

CTS = "ct/visible_human_female.nrrd", "ct/frontal_defect.nrrd"
MRS = [*HEADS[1:], "mr/colin27_T1.nii.gz", "mr/mni152_T1.nii.gz"]


def regions(template, model):
    """Of the visible face: in front of the ears, from the forehead to the chin. The places are the mean skull's."""
    (x, y, z), at = template.mean.points.T, {name: model.mean.points[m.vertex] for name, m in model.landmarks.items()}
    face = (y < at["porion_left"][1] - 25) & (z < at["glabella"][2] + 45) & (template.mean.normals[:, 2] > -0.8)
    upper, lower = z > at["nasion"][2] + 5, z < at["acanthion"][2]
    nose = (np.abs(x) < 18) & ~upper & ~lower
    eyes = (np.abs(x) < 48) & ~upper & ~nose & (z > at["orbitale_left"][2])
    mouth = lower & (np.abs(x) < 32)
    parts = {
        "Forehead": upper,
        "Eyes": eyes,
        "Nose": nose,
        "Mouth, chin": mouth,
        "Cheeks": ~(upper | eyes | nose | mouth),
    }
    return {"Face": face} | {name: face & part for name, part in parts.items()}


class Skin:
    """The scanned skin, and the vertices of a face for which the scan can tell: those well inside it."""

    def __init__(self, solid, near):
        surface, grid = solid.field.isosurface(solid.level), solid.field.grid
        self.surface, index = (surface.points, surface.cells), grid.to_index(near.points)
        self.scanned = ((index > 8) & (index < np.subtract(grid.shape, 9))).all(1)

    def distances(self, surface):
        return measures.distance_to(self.surface, surface.points)


def placed_mean(template, model, under):
    """The peer: the mean face, under the similarity transform that takes the mean skull onto this one."""
    skull = under.skull
    pose = cranioshape.align(model.mean.points, skull.pose.apply(skull.surface.points), model.mean.areas, scale=True)
    return template.mean.moved_to(pose.apply(template.mean.points))


@cache
def template_without(name, work):
    return learned(SHARED / "data", work, without=[name])


def measure(name, model, work):
    template, (under, solid) = (
        template_without(name if name in HEADS else "", work),
        head_in(SHARED / "data" / name, work),
    )
    begun = time.perf_counter()
    unknown = face_on(model, template, under)
    seconds, skin, rows = time.perf_counter() - begun, Skin(solid, unknown.surface), {}
    parts = {region: flags & skin.scanned for region, flags in regions(template, model).items()}
    faces = {"build unknown": unknown} | {build: unknown.with_build(build) for build in BUILDS}
    for label, face in (faces | {"mean face, placed": None}).items():
        surface = face.surface if face else placed_mean(template, model, under)
        errors, areas = skin.distances(surface), surface.areas
        row = {
            part: f"{areas[f] @ errors[f] / areas[f].sum():.1f}" if f.sum() > 200 else "" for part, f in parts.items()
        }
        held = face and np.average(errors < 1.96 * face.point_arrays["sd_mm"], weights=areas * parts["Face"])
        through = face and sum(
            measures.count_outside(face.skull.points, each) for each in (surface, *map(face.sample, range(10)))
        )
        rows[label] = row | {
            "In band, %": f"{100 * held:.0f}" if face else "",
            "Bone outside": str(through or 0) if face else "",
        }
    print(name, f"{seconds:.1f} s", file=sys.stderr)
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--cts", action="store_true", help="leave out the T1s")
    args, model = parser.parse_args(), cranioshape.load_model()
    for names, shown in ((CTS, None), ([] if args.cts else MRS, ("neutral", "mean face, placed"))):
        rows = {
            f"`{Path(name).name.split('.')[0]}`, {label}": row
            for name in names
            for label, row in measure(name, model, args.work).items()
            if shown is None or label in shown
        }
        print_table(dict, rows)


if __name__ == "__main__":
    main()
