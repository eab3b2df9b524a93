"""`cranioshape.register` beside SimpleITK's Demons and itk-elastix, on the same masks in one run.

    pip install itk-elastix
    python Testing/benchmarks/registration.py WORK_DIR [--tune PEER]

prints the tables of docs/benchmarks.md. Run it on an idle machine. A stopped run resumes.
`--tune` searches a peer's settings on training skulls.
"""

import argparse
import sys
import time
import zlib
from functools import cache
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from reconstruction import SHARED, VALIDATION, kept_row, print_table, results_folder
from scipy.interpolate import RBFInterpolator

import cranioshape
import measures
from benchmarks.peers import PEERS, TUNED, distance_map, tune
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.geometry.voxelize import voxelize
from cranioshape.head.bone import bone_from_image
from cranioshape.head.locate import locate

KINDS = REAL, WARPED_SKULL, WARPED_REFERENCE = "reference to skull", "skull to its warp", "reference to its warp"
# The braincase above the orbits, which every scan holds, in the model's frame. Errors count 8 mm above its cut.
GRID = Grid.around(np.array([[-84.0, -126.0, -15.0], [83.0, 101.0, 86.0]]), 0.75, 0.0)
LOWEST_MM = -7.0
WARP_MM = 4.0


@cache
def reference():
    return Volume(voxelize(cranioshape.load_model().part("cranium").mean, GRID), GRID).to_image()


def placed(file, work):
    """A skull moved rigidly onto the reference, which is where every method starts."""
    stored = work / f"placed-{file.stem}.nrrd"
    if not stored.exists():
        model, image = cranioshape.load_model().part("cranium"), sitk.ReadImage(file) != 0
        pose = locate(model.mean, model.modes, bone_from_image(image).target).fit.pose
        transform = sitk.AffineTransform(pose.rotation.ravel().tolist(), pose.translation.tolist())
        sitk.WriteImage(resampled(image, transform), stored, True)
    return sitk.ReadImage(stored)


def resampled(mask, transform):
    soft = sitk.SmoothingRecursiveGaussian(mask, 0.4)
    return sitk.Resample(soft, reference(), transform, useNearestNeighborExtrapolator=True) > 0.5


def known_warp(seed):
    """A synthetic field of 4 mm RMS, from no method's kernel: plane waves of 70 to 300 mm, or a thin-plate spline."""
    rng, grid = np.random.default_rng(seed), Grid.around(GRID.corners, 3.0, 6.0)
    if seed % 2:
        waves = rng.normal(size=(3, 12))
        waves *= 2 * np.pi / np.geomspace(70, 300, 12) / np.linalg.norm(waves, axis=0)
        values = np.sin(grid.points @ waves + rng.uniform(0, 7, 12)) @ (
            rng.normal(size=(12, 3)) / np.linalg.norm(waves, axis=0)[:, None]
        )
    else:
        knots = Grid.around(GRID.corners, 60.0, 0.0).points
        values = RBFInterpolator(knots + rng.uniform(-12, 12, knots.shape), rng.normal(size=knots.shape))(grid.points)
    return Volume((values * WARP_MM / np.sqrt((values**2).sum(1).mean())).reshape(*grid.shape, 3), grid)


def make_case(kind, file, work):
    """Source and target masks, and the field that takes the target's points back to the source, if it is known."""
    if kind == REAL:
        return reference(), placed(file, work), None
    source, field = (
        placed(file, work) if kind == WARPED_SKULL else reference(),
        known_warp(zlib.crc32(f"{kind} {file.stem}".encode())),
    )
    return source, resampled(source, sitk.DisplacementFieldTransform(field.to_image())), field


class Judge:
    """Errors by area, from surfaces that it meshes itself."""

    def __init__(self, source, target, field):
        self.source, self.target, self.field = measures.mask_surface(source), measures.mask_surface(target), field

    def __call__(self, move):
        moved = move(self.source[0]), self.source[1]
        both_ways = [
            measures.distance_to(b, measures.by_area(a, 20_000, lambda p: p[:, 2] > LOWEST_MM))
            for a, b in ((moved, self.target), (self.target, moved))
        ]
        errors = {"surface": np.mean([each.mean() for each in both_ways])}
        if self.field is not None:
            there = measures.by_area(self.target, 20_000, lambda points: points[:, 2] > LOWEST_MM)
            here = there + self.field.at(there)
            errors["warp"] = np.linalg.norm(move(here) - there, axis=1)[here[:, 2] > LOWEST_MM].mean()
        return errors


def ours(source, target):
    start = time.perf_counter()
    warp = cranioshape.register(source, target, pose="fixed").warp
    return time.perf_counter() - start, warp


def run_case(kind, file, work):
    source, target, field = make_case(kind, file, work)
    judge, start = Judge(source, target, field), time.perf_counter()
    maps = distance_map(source), distance_map(target)
    preparing, runs = time.perf_counter() - start, {"CranioShape": ours(source, target)}
    for name, (method, quick, _) in PEERS.items():
        runs |= {f"{name}, tuned": method(*maps, **quick | TUNED[name]), f"{name}, quick": method(*maps, **quick)}
    rows = {
        name: {"seconds": seconds, "maps": preparing * (name != "CranioShape"), **judge(move)}
        for name, (seconds, move) in runs.items()
    }
    print(
        kind, file.stem, {name: np.round(list(row.values()), 2).tolist() for name, row in rows.items()}, file=sys.stderr
    )
    return rows


def summarise(rows):
    def column(name, average):
        return f"{average([row[name] for row in rows]):.{2 + (name == 'surface')}f}" if rows[0].get(name) else ""

    return {
        "Warp error, mm": column("warp", np.mean),
        "Surface error, mm": column("surface", np.mean),
        "Time, s": column("seconds", np.median),
        "Distance maps, s": column("maps", np.median),
    }


def tune_on_training(name, work):
    files = sorted((SHARED / "data/skullfix/train/complete").iterdir())
    cases = [make_case(kind, file, work) for kind, file in zip(KINDS, files[1:], strict=False)]
    prepared = [(distance_map(case[0]), distance_map(case[1]), Judge(*case)) for case in cases]

    def score(method, settings):
        """The geometric mean of the real pair's surface error and the two warp errors, and the processor time."""
        start = time.process_time()
        moves = [method(source, target, **settings)[1] for source, target, _ in prepared]
        cost = time.process_time() - start
        errors = [[*judge(move).values()][-1] for (*_, judge), move in zip(prepared, moves, strict=True)]
        print(np.round(errors, 2), end=" ")
        return float(np.exp(np.log(errors).mean())), cost

    print("best:", tune(name, score))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--tune", choices=PEERS)
    parser.add_argument("--every", type=int, default=1, help="take every so manyth validation skull")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    if args.tune:
        tune_on_training(args.tune, args.work)
        return
    files = sorted(VALIDATION.glob("complete/*.nrrd"))[:: args.every]
    folder = results_folder(args.work)
    results = {
        kind: [kept_row(folder, f"{kind}-{file.stem}", run_case, kind, file, args.work) for file in files]
        for kind in KINDS
    }
    print_table(
        summarise,
        {f"{kind}: {name}": [row[name] for row in rows] for kind, rows in results.items() for name in rows[0]},
    )


if __name__ == "__main__":
    main()
