"""Whether the same anatomy gives the same implant in every form in which it may arrive.

    python Testing/benchmarks/arrivals.py [ct] [whole] [mask] [mesh] [--only WORDS]

prints the table of docs/benchmarks.md.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from reconstruction import SHARED, print_table

import cranioshape
import forms
import measures
from cranioshape.geometry.surface import join
from cranioshape.geometry.volume import Volume


def mean_distance(a, b):
    """By area, and in both directions."""
    ways = [(a, b), (b, a)]
    return np.mean([np.average(measures.distance_to((y.points, y.cells), x.points), weights=x.areas) for x, y in ways])


def whole_head():
    """The Visible Human, with a synthetic hole in its left parietal bone."""
    scan = Volume.of(sitk.ReadImage(SHARED / "data/ct/visible_human_female.nrrd"))
    bone = scan.grid.to_world(np.argwhere(scan.values > 900))
    centre = bone[(bone @ (1, 0.2, 1)).argmax()]
    hole = scan.crop(scan.grid.box_around(centre[None], 40))
    inside = np.linalg.norm(hole.grid.points - centre, axis=1).reshape(hole.grid.shape) < 38
    hole.values[inside] = hole.values[inside].clip(max=40)
    return scan.to_image()


def outcome(name, write, source, usual):
    """Whether the result is `ok`, how far its implants lie from the usual one, and the form's name."""
    with tempfile.TemporaryDirectory() as folder:
        result = cranioshape.reconstruct(write(source, Path(folder)))
    distance = mean_distance(join(result.implants), usual) if result.implants else np.inf
    print(name, f"{distance:.2f}", result.status, *result.report["reasons"], file=sys.stderr)
    return result.status == "ok", distance, name


def summarise(rows):
    _, largest, name = max(rows, key=lambda row: row[1])
    return {
        "`ok`": f"{sum(row[0] for row in rows)} of {len(rows)}",
        "Under 0.01 mm": str(sum(row[1] < 0.005 for row in rows)),
        "Largest distance, mm": f"{largest:.2f}",
        "In the form": name,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kinds", nargs="*", default=["ct", "whole", "mask", "mesh"])
    parser.add_argument("--only", nargs="+", default=[""], metavar="WORDS")
    args = parser.parse_args()
    mask = sitk.ReadImage(sorted((SHARED / "data/skullfix/validation/defective").iterdir())[0])
    sources = {
        "ct": (lambda: sitk.ReadImage(SHARED / "data/ct/frontal_defect.nrrd"), forms.CT),
        "whole": (whole_head, forms.WHOLE_HEAD | forms.CT),
        "mask": (lambda: mask, forms.MASK),
        "mesh": (lambda: forms.mesh_of(mask), forms.MESH | forms.SIZES),
    }
    rows = {}
    for kind in args.kinds:
        source, writers = sources[kind][0](), sources[kind][1]
        usual = join(cranioshape.reconstruct(source).implants)
        chosen = [name for name in writers if any(words in name for words in args.only)]
        rows[kind] = [outcome(name, writers[name], source, usual) for name in chosen]
    print_table(summarise, rows)


if __name__ == "__main__":
    main()
