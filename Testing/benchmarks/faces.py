"""The default face against real skin, each head left out of its training.

    python Testing/benchmarks/faces.py WORK_DIR

prints the tables of docs/benchmarks.md. The skulls and skins are kept in WORK_DIR; empty it after a change to the fit.
"""

import argparse
import sys
import time
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from reconstruction import ROOT, SHARED, print_table
from scipy import ndimage
from scipy.spatial import cKDTree

sys.path.append(str(ROOT / "Tools"))

from rebuild_face import HEADS, head_in, kept, learned

import cranioshape
import measures
from cranioshape.fitting.target import Solid
from cranioshape.geometry.morphology import filled
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.io.facekit import read_facekit
from cranioshape.workflows.face import face_on, skull_under
from cranioshape.workflows.face_result import BUILDS
from cranioshape.workflows.reading import Reading
from facekit_files import write_facekit

CTS = {"ct/visible_human_female.nrrd": "heavy", "ct/frontal_defect.nrrd": "neutral"}
NEW_YORK = "mr/mni152_nyhead_labels.nii.gz"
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

    def __init__(self, solid):
        surface, self.grid = solid.field.isosurface(solid.level), solid.field.grid
        self.surface = surface.points, surface.cells

    def scanned(self, surface):
        index = self.grid.to_index(surface.points)
        return ((index > 8) & (index < np.subtract(self.grid.shape, 9))).all(1)

    def distances(self, surface):
        return measures.distance_to(self.surface, surface.points)


def placed_mean(template, model, under):
    """The peer: the mean face, under the similarity transform that takes the mean skull onto this one."""
    skull = under.skull
    pose = cranioshape.align(model.mean.points, skull.pose.apply(skull.surface.points), model.mean.areas, scale=True)
    return template.mean.moved_to(pose.apply(template.mean.points))


@cache
def predictor_without(name, work):
    template = learned(SHARED / "data", work, without=[name])
    return cranioshape.FacePredictor(template, template.info)


def new_york_head(work):
    """Its label of bone is the input, and all its labels together are the head."""

    def make():
        labels = sitk.ReadImage(SHARED / "data" / NEW_YORK)
        head = Volume(filled(sitk.GetArrayFromImage(labels) > 0), Grid.of(labels))
        solid = Solid(
            Volume(ndimage.gaussian_filter(head.values.astype(np.float32), 1), head.grid).at_spacing(1.0), 0.5, 1
        )
        return skull_under(cranioshape.load_model(), Reading(labels, labels=4)), solid

    return kept(work / "new_york.pickle", make)


def priors_in(work):
    """FaceKit, its front as a Statismo file in micrometres, and the builder's model of 20 of its synthetic heads."""
    if not (work / "kit").exists():
        write_facekit(SHARED, work / "kit")
    kit = read_facekit(work / "kit")
    if not (work / "built.npz").exists():
        turned = cranioshape.Pose(np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]]), np.zeros(3), 1000)
        with warnings.catch_warnings(action="ignore"):
            cranioshape.save_model(work / "mask.h5", kit.marginal(np.arange(6706)).moved(turned))
        skin = kit.marginal(np.arange(11_248))
        for seed in range(20):
            cranioshape.write_mesh(work / f"kit-heads/{seed}.ply", skin.sample(seed))
        cranioshape.write_mesh(work / "kit-mean.ply", skin.mean)
        cranioshape.build_model(work / "kit-heads", work / "built.npz", reference=work / "kit-mean.ply")
    return {"FaceKit": work / "kit", "Statismo mask": work / "mask.h5", "built model": work / "built.npz"}


def row_of(surface, face, parts, skin):
    errors, areas = skin.distances(surface), surface.areas
    row = {part: f"{areas[f] @ errors[f] / areas[f].sum():.1f}" if f.sum() > 200 else "" for part, f in parts.items()}
    if face is None:
        return row | {"In band, %": "", "Crossings": ""}
    held = np.average(errors < 1.96 * face.point_arrays["sd_mm"], weights=areas * parts["Face"])
    through = sum(measures.count_through(face.skull, each) for each in (surface, *map(face.sample, range(10))))
    return row | {"In band, %": f"{100 * held:.0f}", "Crossings": str(through)}


def measure(name, model, work, shown, priors=None):
    predictor = predictor_without(name if name in HEADS else "", work)
    under, solid = new_york_head(work) if name == NEW_YORK else head_in(SHARED / "data" / name, work)
    unknown, skin = face_on(model, predictor, under), Skin(solid)
    parts = {region: flags & skin.scanned(unknown.surface) for region, flags in regions(predictor.face, model).items()}
    faces = {"build unknown": unknown} | {build: unknown.with_build(build) for build in BUILDS}
    rows = {label: row_of(faces[label].surface, faces[label], parts, skin) for label in shown}
    for label, source in (priors or {}).items():
        face = face_on(model, predictor, under, cranioshape.load_face_prior(source, predictor))
        # Its inner surfaces, such as those of lids and lips, are no part of the visible face.
        nearest = cKDTree(unknown.surface.points).query(face.surface.points)[1]
        visible = (face.surface.normals * unknown.surface.normals[nearest]).sum(1) > 0.3
        face = face.with_build(CTS[name])
        own = {region: flags[nearest] & visible for region, flags in parts.items()}
        rows[f"{CTS[name]}, {label}"] = row_of(face.surface, face, own, skin)
    return rows | {"mean face, placed": row_of(placed_mean(predictor.face, model, under), None, parts, skin)}


def times(model, work, priors):
    under, predictor, rows = head_in(SHARED / "data" / next(iter(CTS)), work)[0], cranioshape.load_predictor(), {}

    def timed(call):
        begun = time.perf_counter()
        return call(), time.perf_counter() - begun

    for label, source in {"default": None, **priors}.items():
        prior, opening = timed(lambda source=source: source and cranioshape.load_face_prior(source))
        face, predicting = timed(partial(face_on, model, predictor, under, prior))
        points = face.surface.points[face.surface.points[:, 1].argsort()[:2000:200]] + 1
        changed = [face.with_build(sd).with_depths({"zygion_left": 9}).with_points(points) for sd in (-1, 0, 1, 2, 3)]
        control = np.median([timed(lambda each=each: (each.point_arrays, each.depths))[1] for each in changed])
        rows[label] = {
            "Opening the prior, s": f"{opening:.1f}" if source else "",
            "A face, s": f"{predicting:.1f}",
            "A control, ms": f"{1000 * control:.0f}",
        }
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--cts", action="store_true", help="leave out the heads whose skulls are estimates")
    args, model = parser.parse_args(), cranioshape.load_model()
    priors = priors_in(args.work)
    tables = [(CTS, ["build unknown", *BUILDS], priors), ([NEW_YORK, *MRS], ["neutral"], None)]
    for names, shown, others in tables[: 2 - args.cts]:
        rows = {
            f"`{Path(name).name.split('.')[0]}`, {label}": row
            for name in names
            for label, row in measure(name, model, args.work, shown, others).items()
        }
        print_table(dict, rows)
    print_table(dict, times(model, args.work, priors))


if __name__ == "__main__":
    main()
