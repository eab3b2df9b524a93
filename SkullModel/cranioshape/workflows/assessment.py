"""How well a registration or a fit ended, as figures for its report and warnings for its user."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from cranioshape.arrays import Floats
from cranioshape.fitting.landmarks import LandmarkPairs
from cranioshape.fitting.matching import SurfaceTerm, match
from cranioshape.fitting.nonrigid import Pair
from cranioshape.fitting.pairs import ImagePair, loose
from cranioshape.fitting.registration import Fit
from cranioshape.fitting.start import AS_GOOD, Start
from cranioshape.fitting.warp import Warp
from cranioshape.geometry.alignment import Pose, procrustes_distance

MATCH_PER_SIZE = 1 / 75  # two millimetres on a skull
_SITES = 5000
_UNLIKELY_SD = 4.0


@dataclass(frozen=True)
class Findings:
    """`faults` make the match poor. `doubts` are only worth a warning."""

    figures: dict[str, Any] = field(default_factory=dict)
    faults: Sequence[str] = ()
    doubts: Sequence[str] = ()


def summed_up(*parts: Findings) -> dict[str, Any]:
    """The beginning of a report."""
    figures = {name: value for part in parts for name, value in part.figures.items()}
    faults = [fault for part in parts for fault in part.faults]
    warnings = [*faults, *(doubt for part in parts for doubt in part.doubts)]
    return figures | {"match": figures["match"] | {"poor": bool(faults)}, "warnings": warnings}


def assess_warp(pair: Pair, warp: Warp, landmarks: LandmarkPairs, placed: bool) -> list[Findings]:
    """`placed` says that the user has settled the pose."""
    layout = pair.lay_out(_SITES, pair.size)
    points, term = layout.probes.points, layout.terms[0]
    fit = Fit(layout.probes.moved_to(points + warp.field.at(points)), np.zeros(0), warp.pose)
    if isinstance(pair, ImagePair):
        parts = [_assess_images(pair, layout.sites, warp)]
    else:
        assert isinstance(term, SurfaceTerm)
        parts = [assess_surface(term, fit, pair.size, placed), assess_placing(landmarks, layout.sites, pair.size)]
    return [*parts, _assess_folding(warp, layout.sites), assess_landmarks(landmarks, warp(landmarks.source), pair.size)]


def assess_surface(term: SurfaceTerm, fit: Fit, size: float, placed: bool) -> Findings:
    moving, limit = term.moving(fit), MATCH_PER_SIZE * size * fit.pose.scale
    own = match(moving.points, moving.normals, term.target, 3 * limit)[1][term.target.scanned(moving.points, limit)]
    other = term.pulls(moving, limit)[2]
    shares = [float(np.mean(gaps < limit)) if len(gaps) else 0.0 for gaps in (own, other)]
    figures = {
        "median_distance_mm": round(float(np.median(own[own < 3 * limit])), 4) if shares[0] else None,
        "match_limit_mm": round(limit, 4),
        "source_matched": round(shares[0], 3),
        "target_matched": round(shares[1], 3),
    }
    faults = []
    if max(shares) < (0.6 if min(shares) > 0.5 else 0.7):
        faults.append(
            f"The match is poor: {shares[0]:.0%} of the source and {shares[1]:.0%} of the target lie within "
            f"{limit:.2g} mm of the other. Check that both show the same anatomy in the same unit, or give landmarks."
        )
    elif min(shares) < (0.005 if placed else 0.15):
        faults.append(
            f"The match covers only {min(shares):.0%} of the {'source' if shares[0] < shares[1] else 'target'}, "
            "and so small a part fits in many places. Check that both have the same unit, and give three landmarks."
        )
    return Findings({"match": figures}, faults)


def _assess_images(pair: ImagePair, points: Floats, warp: Warp) -> Findings:
    fit = Fit(loose(points + warp.field.at(points)), np.zeros(0), warp.pose)
    correlation, overlap = pair.term(points, 0, 1.0).correlation(fit, pair.size / 75)
    fault = (
        f"The match is poor: {overlap:.0%} of the source lies in the target, with a correlation of {correlation:.2f}. "
        "Check that both have the same kind of contrast, or give landmarks."
    )
    figures = {"correlation": round(correlation, 3), "overlap": round(overlap, 3)}
    return Findings({"match": figures}, [fault] * (correlation < 0.6 or overlap < 0.3))


def _assess_folding(warp: Warp, sites: Floats) -> Findings:
    """A few folded voxels are in the figures alone. Many on the source mean that it was forced onto the target."""
    jacobian = warp.jacobian
    folded, on_source = jacobian.values <= 0, float(np.mean(jacobian.at(sites) <= 0))
    figures = {
        "folds": bool(folded.any()),
        "least_jacobian": round(float(jacobian.values.min()), 3),
        "folded_voxels": int(folded.sum()),
        "share_of_source": round(on_source, 4),
    }
    text = f"The warp folds in {folded.sum()} voxels of its field, which hold {on_source:.1%} of the source"
    if on_source > 0.01:
        fault = f"{text}. Check that both show the same anatomy and side, then give landmarks or a smoother prior."
        return Findings({"folding": figures}, [fault])
    doubt = f"{text}, and has no inverse there. A smoother kernel, a smaller SD or more smoothing avoids that."
    return Findings({"folding": figures}, doubts=[doubt] * bool(max(on_source, folded.mean()) > 0.001))


def assess_landmarks(landmarks: LandmarkPairs, reached: Floats, size: float) -> Findings:
    gaps = landmarks.target - reached
    sds = np.sqrt((gaps * np.linalg.solve(landmarks.covariances, gaps[:, :, None])[:, :, 0]).sum(1))
    rows = list(zip(landmarks.labels, np.linalg.norm(gaps, axis=1).tolist(), sds, strict=True))
    missed = [f"{label!r} by {mm:.3g} mm" for label, mm, sd in rows if sd > 5]
    advice = "Check their names and sides, and whether they are RAS or LPS."
    faults = []
    if landmarks.fix_the_pose:
        mirrored = landmarks.source * np.r_[-1, np.ones(gaps.shape[1] - 1)]
        own, other = (procrustes_distance(at, landmarks.target, scale=True) for at in (landmarks.source, mirrored))
        if own > max(2 * other, size / 20):
            faults.append(f"The landmarks are the mirror image of their partners. {advice}")
    figures = [{"label": label, "distance_mm": round(mm, 3)} for label, mm, _ in rows]
    doubt = f"Landmarks were missed: {', '.join(missed)}. {advice}"
    return Findings({"landmarks": figures}, faults, [doubt] * bool(missed))


def assess_placing(landmarks: LandmarkPairs, sites: Floats, size: float) -> Findings:
    """Whether the source's landmarks lie near its surface, for which `sites` stand."""
    distances = cKDTree(sites).query(landmarks.source)[0]
    far = [repr(label) for label, distance in zip(landmarks.labels, distances, strict=True) if distance > size / 4]
    doubt = f"Landmarks lie far from the source's surface: {', '.join(far)}. Check whether they are RAS or LPS."
    return Findings(doubts=[doubt] * bool(far))


def assess_coefficients(coefficients: Floats) -> Findings:
    spread = float(np.sqrt(np.mean(coefficients**2))) if len(coefficients) else 0.0
    doubt = f"The coefficients average {spread:.1f} SD, so the shape is unlike the model's. Check that the two agree."
    return Findings(doubts=[doubt] * (spread > _UNLIKELY_SD))


def assess_start(start: Start) -> Findings:
    doubt = "Another pose matches about as well as the one that was kept. Landmarks would settle it."
    return Findings(doubts=[doubt] * (start.rival > AS_GOOD))


def describe_pose(pose: Pose) -> dict[str, Any]:
    return {"rotation": pose.rotation.tolist(), "translation": pose.translation.tolist(), "scale": pose.scale}
