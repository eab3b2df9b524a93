"""How well a registration or a fit ended, as figures for its report and warnings for its user."""

from typing import Any

import numpy as np

from cranioshape.arrays import Floats
from cranioshape.fitting.landmarks import LandmarkPairs
from cranioshape.fitting.matching import SurfaceTerm, match
from cranioshape.fitting.nonrigid import Pair
from cranioshape.fitting.pairs import ImagePair, loose
from cranioshape.fitting.registration import Fit
from cranioshape.fitting.start import AS_GOOD, Start
from cranioshape.fitting.warp import Warp
from cranioshape.geometry.alignment import Pose

Findings = tuple[dict[str, Any], list[str]]
MATCH_PER_SIZE = 1 / 75  # two millimetres on a skull
_SITES = 5000


def assess_warp(pair: Pair, warp: Warp, landmarks: LandmarkPairs) -> Findings:
    layout = pair.lay_out(_SITES, pair.size)
    points, term = layout.probes.points, layout.terms[0]
    fit = Fit(layout.probes.moved_to(points + warp.field.at(points)), np.zeros(0), warp.pose)
    parts = [
        assess_surface(term, fit, pair.size)
        if isinstance(term, SurfaceTerm)
        else assess_images(pair, layout.sites, warp),
        assess_folding(warp, layout.sites),
        assess_landmarks(landmarks, warp(landmarks.source)),
    ]
    return merged(*parts)


def merged(*parts: Findings) -> Findings:
    return {name: value for figures, _ in parts for name, value in figures.items()}, [
        w for _, each in parts for w in each
    ]


def assess_surface(term: SurfaceTerm, fit: Fit, size: float) -> Findings:
    moving, limit = term.moving(fit), MATCH_PER_SIZE * size * fit.pose.scale
    own = match(moving.points, moving.normals, term.target, 3 * limit)[1][term.target.scanned(moving.points, limit)]
    other = term.pulls(moving, limit)[2]
    shares = [float(np.mean(gaps < limit)) if len(gaps) else 0.0 for gaps in (own, other)]
    figures = {
        "median_distance_mm": round(float(np.median(own[own < 3 * limit])), 4) if shares[0] else None,
        "match_limit_mm": round(limit, 4),
        "source_matched": round(shares[0], 3),
        "target_matched": round(shares[1], 3),
        "poor": max(shares) < 0.6,
    }
    warning = (
        f"The match is poor: {shares[0]:.0%} of the source and {shares[1]:.0%} of the target lie within {limit:.2g} mm "
        "of the other. Check that both show the same anatomy in the same unit, or give landmarks."
    )
    return {"match": figures}, [warning] * bool(figures["poor"])


def assess_images(pair: Pair, points: Floats, warp: Warp) -> Findings:
    assert isinstance(pair, ImagePair)
    fit = Fit(loose(points + warp.field.at(points)), np.zeros(0), warp.pose)
    correlation, overlap = pair.term(points, 0, 1.0).correlation(fit, pair.size / 75)
    warning = (
        f"The match is poor: {overlap:.0%} of the source lies in the target, with a correlation of {correlation:.2f}. "
        "Check that both have the same kind of contrast, or give landmarks."
    )
    figures = {
        "correlation": round(correlation, 3),
        "overlap": round(overlap, 3),
        "poor": correlation < 0.6 or overlap < 0.3,
    }
    return {"match": figures}, [warning] * bool(figures["poor"])


def assess_folding(warp: Warp, sites: Floats) -> Findings:
    """Over the whole field, and at the sites that stand for the source."""
    jacobian = warp.jacobian
    folded, on_source = jacobian.values <= 0, float(np.mean(jacobian.at(sites) <= 0))
    figures = {
        "folds": bool(folded.any()),
        "least_jacobian": round(float(jacobian.values.min()), 3),
        "folded_voxels": int(folded.sum()),
        "share_of_source": round(on_source, 4),
    }
    warning = (
        f"The warp folds in {folded.sum()} voxels of its field, which hold {on_source:.1%} of the source, "
        "and has no inverse there. A smoother kernel, a smaller SD or more smoothing avoids that."
    )
    return {"folding": figures}, [warning] * bool(folded.any())


def assess_landmarks(landmarks: LandmarkPairs, reached: Floats) -> Findings:
    gaps = landmarks.target - reached
    sds = np.sqrt((gaps * np.linalg.solve(landmarks.covariances, gaps[:, :, None])[:, :, 0]).sum(1))
    distances = np.linalg.norm(gaps, axis=1)
    figures = [
        {"label": label, "distance_mm": round(float(mm), 3)}
        for label, mm in zip(landmarks.labels, distances, strict=True)
    ]
    missed = [
        f"{label!r} by {mm:.3g} mm" for label, mm, sd in zip(landmarks.labels, distances, sds, strict=True) if sd > 5
    ]
    warning = (
        f"Landmarks were missed: {', '.join(missed)}. Check their names and sides, and whether they are RAS or LPS."
    )
    return {"landmarks": figures}, [warning] * bool(missed)


def pose_doubts(start: Start) -> list[str]:
    return ["Another pose matches about as well as the one that was kept. Landmarks would settle it."] * (
        start.rival > AS_GOOD
    )


def describe_pose(pose: Pose) -> dict[str, Any]:
    return {"rotation": pose.rotation.tolist(), "translation": pose.translation.tolist(), "scale": pose.scale}
