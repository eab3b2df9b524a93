"""Fit and posterior beside rustcpd's, with the same modes, the same points and the same start, in one run.

    pip install rustcpd
    python Testing/benchmarks/completion.py WORK_DIR [--tune]

prints the table of docs/benchmarks.md. `--tune` searches rustcpd's settings on training skulls, over what its guide
(docs/TUNING.md) names.
"""

import argparse
import time
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import rustcpd
import SimpleITK as sitk
from reconstruction import SHARED, VALIDATION, defective_and_implant, print_table
from scipy.spatial.transform import Rotation

import cranioshape
import measures
from benchmarks.peers import tuned
from cranioshape.fitting.matching import SurfaceTerm, fit_surface
from cranioshape.fitting.registration import Fit, observe
from cranioshape.fitting.samples import Samples
from cranioshape.geometry.sampling import thinned
from cranioshape.geometry.volume import Volume
from cranioshape.head.bone import bone_from_image

KINDS = "skullfix", "hemicraniectomy"
SETTINGS = {
    "sites": 2000,
    "points": 4000,
    "k": 10,
    "outliers": 0.1,
    "prior": 1.0,
    "sd": 5.0,
    "steps": 30,
    "mixing": None,
}
CHOICES = {
    "sd": [2.0, 5.0, 10.0, 15.0, 25.0],
    "prior": [0.1, 1.0, 5.0],
    "outliers": [0.0, 0.1, 0.3],
    "mixing": [None, 1.0],
    "k": [5, 10, 30, None],
    "sites": [1000, 2000, 4000, 8000],
    "points": [2000, 4000, 8000, 16_000],
    "steps": [10, 30, 100],
}
TUNED = {"sd": 10.0, "mixing": 1.0}


@cache
def cranium():
    return cranioshape.load_model().part("cranium")


@dataclass
class Case:
    """The scanned `points` lie 5 degrees and 5 mm off the model's mean. `back` takes them to the scan's frame."""

    points: Samples
    back: cranioshape.Pose
    lost: Volume
    truth: tuple
    completeness: float

    @classmethod
    def of(cls, kind, file, work):
        defective, implant = defective_and_implant(kind, file, work)
        target, fitted = bone_from_image(defective).target, cranioshape.fit(defective, model=cranium())
        rng = np.random.default_rng(int(file.stem))
        turn, shift = (way / np.linalg.norm(way) for way in rng.normal(size=(2, 3)))
        back = fitted.pose.after(cranioshape.Pose(Rotation.from_rotvec(5 * turn, degrees=True).as_matrix(), 5 * shift))
        # Spine, jaw and holder are taken away for both, and so are the scan's edges, which rustcpd cannot be told.
        near = measures.distance_to((fitted.surface.points, fitted.surface.cells), target.points) < 5
        order = rng.permutation(np.flatnonzero(near))
        points, normals = back.inverse().apply(target.points[order]), back.inverse().turn(target.normals[order])
        lost = Volume.of(
            sitk.SignedMaurerDistanceMap(implant[::2, ::2, ::2], squaredDistance=False, useImageSpacing=True)
        )
        there = target.scanned(fitted.surface.points) & (lost.at(fitted.surface.points) > 2)
        share = float(np.average(there, weights=fitted.surface.areas))
        return cls(
            Samples(points, normals, np.empty((0, 4))), back, lost, measures.mask_surface(defective | implant), share
        )

    def some(self, count):
        return replace(self.points.only(slice(count)), spacing=(cranium().mean.area * self.completeness / count) ** 0.5)

    def error(self, points):
        points = self.back.apply(points)
        return measures.distance_to(self.truth, points[self.lost.at(points) < 3]).mean()


def peer(case, sites, points, k, outliers, prior, sd, steps, mixing):
    modes, target = cranium().modes.marginal(thinned(cranium().mean, sites)[0]), case.points.points[:points]
    flat = modes.basis.reshape(-1, modes.rank).astype(float)
    variances = (flat**2).sum(0)
    model, begun = (modes.mean, flat / np.sqrt(variances), variances.tolist()), time.perf_counter()
    fit = rustcpd.register_atlas(
        target, *model, lambda_regularization=prior, with_scale=False, sigma2=sd**2, outlier_weight=outliers, k=k,
        max_iterations=steps, adaptive_mixing=mixing, single_precision=True, initial_translation=[0.0] * 3,
    )  # fmt: skip
    posterior = fit.posterior(target, *model, completeness=case.completeness)
    predicted, _ = posterior.predict(), posterior.predictive_variance()
    return time.perf_counter() - begun, predicted


def ours(case, sites, points, **_):
    """The modes alone, in as many steps as `reconstruct` takes."""
    model, sites, begun = cranium(), thinned(cranium().mean, sites)[0], time.perf_counter()
    target, start = case.some(points), Fit(model.mean, np.zeros(0), cranioshape.Pose.identity(3))
    fit = fit_surface(model.modes, start, target, sites, (8, 6, 5, 4, 3, 2.5, 2, 2))
    seen, order = observe(fit, [SurfaceTerm(target, sites, 1.0)], 2.0), np.argsort(sites)
    seen = replace(seen, sites=order[np.searchsorted(sites, seen.sites, sorter=order)])
    posterior = model.modes.marginal(sites).posterior(seen)
    predicted, _ = fit.pose.apply(posterior.mean), posterior.summed_variance()
    return time.perf_counter() - begun, predicted


def measure(method, cases, settings):
    runs = [(case, *min((method(case, **settings) for _ in range(3)), key=lambda run: run[0])) for case in cases]
    return np.mean([case.error(points) for case, _, points in runs]), np.median([seconds for _, seconds, _ in runs])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--tune", action="store_true")
    args = parser.parse_args()
    if args.tune:
        files = sorted((SHARED / "data/skullfix/train/complete").iterdir())[1:5]
        cases = [Case.of(kind, file, args.work) for kind, file in zip(KINDS * 2, files, strict=True)]
        print("best:", tuned("rustcpd", SETTINGS, CHOICES, lambda settings: measure(peer, cases, settings)))
        return
    rows = {}
    for kind in KINDS:
        cases = [Case.of(kind, file, args.work) for file in sorted(VALIDATION.glob("complete/*.nrrd"))[::4]]
        for name, method in (("rustcpd", peer), ("CranioShape", ours)):
            error, seconds = measure(method, cases, SETTINGS | TUNED)
            rows[f"{kind}: {name}"] = {"Error over the defect, mm": f"{error:.2f}", "Time, s": f"{seconds:.2f}"}
    print_table(dict, rows)


if __name__ == "__main__":
    main()
