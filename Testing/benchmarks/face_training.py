"""The learned face predictor: on synthetic pairs with a known rule, and from folder to report on the real heads.

    python Testing/benchmarks/face_training.py WORK_DIR

prints the tables of docs/benchmarks.md.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
from reconstruction import ROOT, SHARED, print_table

sys.path.append(str(ROOT / "Tools"))

from rebuild_face import HEADS, head_in, learned

import cranioshape
import measures
from cranioshape.building.faces.heads import Head
from cranioshape.building.faces.train import learned_from
from cranioshape.head.face.prior import front_of
from cranioshape.workflows.face import face_on
from face_pairs import CHEEK_MM_PER_KG, Population, table_of
from faces import CTS, MRS

TESTED = range(1000, 1012)


def scored(predictor, people, population, with_attributes):
    """On people from whom it has not learned."""
    errors, held, slopes = [], [], []
    for person in people:
        face = face_on(population.model, predictor, person.under)
        if with_attributes:
            face = face.with_attributes(**person.attributes | {"sex": "FM"[person.attributes["sex"]]})
            light, heavy = (face.with_attributes(weight=kg).surface.points[population.cheek] for kg in (70, 80))
            slopes.append(np.linalg.norm(heavy - light) / 10)
        distances = measures.distance_to((person.skin.points, person.skin.cells), face.surface.points)
        weights = face.surface.areas * front_of(population.face)
        errors.append(np.average(distances, weights=weights))
        held.append(np.average(distances < 1.96 * face.point_arrays["sd_mm"], weights=weights))
    return {
        "Error, mm": f"{np.mean(errors):.2f}",
        "In band, %": f"{100 * np.mean(held):.0f}",
        f"Cheek, mm per kg (true: {CHEEK_MM_PER_KG})": f"{np.mean(slopes):.3f}" if slopes else "",
    }


def synthetic(population, work):
    tested, people = list(map(population.person, TESTED)), {str(seed): population.person(seed) for seed in range(160)}
    rows = {
        "the default predictor": scored(cranioshape.load_predictor(), tested, population, False)
        | {"Its own estimate, mm": ""}
    }

    def enter(label, training, with_attributes):
        own = {"Its own estimate, mm": f"{training.report['leave_one_out']['error_mm']:.2f}"}
        rows[label + ", with attributes" * with_attributes] = (
            scored(training.predictor, tested, population, with_attributes) | own
        )

    for count in (10, 40, 160):
        some = dict(list(people.items())[:count])
        for with_attributes in (False, True):
            table = {name: person.attributes for name, person in some.items() if with_attributes}
            heads = {name: person.head for name, person in some.items()}
            enter(f"{count} pairs", learned_from(population.model, population.face, heads, table), with_attributes)

    folder, some = work / "pairs", dict(list(people.items())[:40])
    for name, person in some.items():
        cranioshape.write_mesh(folder / f"{name}_skull.ply", person.skull)
        cranioshape.write_mesh(folder / f"{name}_skin.ply", person.skin)
    (folder / "table.csv").write_text(table_of(some))
    begun = time.perf_counter()
    training = cranioshape.train_face_predictor(folder, work / "pairs.npz", attributes=folder / "table.csv")
    print(f"40 pairs of files: {time.perf_counter() - begun:.0f} s", training.report["warnings"], file=sys.stderr)
    enter(f"{training.predictor.info['heads']} pairs from files", training, True)
    return rows


def real(model, work):
    """The command's own report flatters four heads, which the default has seen. So each is fitted again, without."""
    files = [SHARED / "data" / name for name in (*CTS, *MRS)]
    begun = time.perf_counter()
    report = cranioshape.train_face_predictor(files, work / "real.npz").report
    print(f"The real heads: {time.perf_counter() - begun:.0f} s", report, file=sys.stderr)
    face, heads = learned(SHARED / "data", work, without=HEADS), {}
    for file in files:
        under, solid = head_in(file, work)
        heads[file.name.split(".")[0]] = Head.fitted(face, model.mean, under.skull, solid.field.isosurface(solid.level))
    return {
        f"`{case['name']}`": {
            "Face seen, %": f"{100 * case['face_seen']:.0f}",
            "Learned, mm": f"{case['error_mm']:.1f}",
            "Default, mm": f"{case['default_error_mm']:.1f}",
        }
        for case in learned_from(model, face, heads, {}).report["cases"]
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    work, model = parser.parse_args().work, cranioshape.load_model()
    print_table(dict, real(model, work))
    print_table(dict, synthetic(Population(model, cranioshape.load_predictor().face), work))


if __name__ == "__main__":
    main()
