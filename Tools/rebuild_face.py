"""Rebuild the default face from the heads that are marked for training.

python Tools/rebuild_face.py DATA WORK
"""

import argparse
import csv
import pickle
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import cranioshape
from cranioshape.building.faces.default import learn_face
from cranioshape.head.face.scanned import head_solid
from cranioshape.head.modality import recognise
from cranioshape.io.volumes import read_volume
from cranioshape.workflows.face import skull_under
from cranioshape.workflows.predictors import DEFAULT_FACE
from cranioshape.workflows.reading import Reading

HEADS = "ct/visible_human_female.nrrd", "mr/pycortex_T1.nii.gz", "mr/fnndsc_T1.nii.gz", "mr/niivue_T1.nii.gz"
INFO = {"name": "CranioShape's default face", "licence": "CC BY-NC-SA 4.0", "terms": "See TERMS.md beside this file."}


def kept(file: Path, make: Any) -> Any:
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(pickle.dumps(make()))
    return pickle.loads(file.read_bytes())


def head_in(file: Path, work: Path) -> Any:
    """What `skull_under` finds, and the solid of the skin."""

    def make() -> Any:
        image = read_volume(file)
        return skull_under(cranioshape.load_model(), Reading(image)), head_solid(recognise(image))

    return kept(work / f"{file.name}.pickle", make)


def learned(data: Path, work: Path, without: Collection[str] = ()) -> cranioshape.ShapeModel:
    meshes = (cranioshape.read_mesh(data / f"face/bielefeld_mean/{name}.ply") for name in ("skull", "skin"))
    bone, skin = (mesh.moved_to(mesh.points[:, [0, 2, 1]] * (1, -1, 1)) for mesh in meshes)
    population = (
        kept(work / "population.pickle", lambda: skull_under(cranioshape.load_model(), Reading(bone))).skull,
        skin,
    )
    heads = [head_in(data / name, work) for name in HEADS if name not in without]
    with (data / "tables/tissue_depth_adult.csv").open(encoding="utf-8") as file:
        table = {row["landmark"]: (float(row["mean_mm"]), float(row["sd_mm"])) for row in csv.DictReader(file)}
    face = learn_face(cranioshape.load_model(), population, [(under.skull, solid) for under, solid in heads], table)
    return replace(face, info=INFO | face.info)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    args = parser.parse_args()
    cranioshape.save_model(DEFAULT_FACE, learned(args.data, args.work), compact=True)
