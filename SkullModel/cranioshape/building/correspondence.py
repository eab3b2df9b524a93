"""What the registrations of all bones share: their checks, and what is kept of them."""

import numpy as np
from scipy import linalg
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import cKDTree

from cranioshape.arrays import Flags, Floats
from cranioshape.building.subject import Subject
from cranioshape.building.template import Template
from cranioshape.errors import InputError
from cranioshape.fitting.matching import INDEPENDENT_AREA_MM2
from cranioshape.fitting.registration import Fit
from cranioshape.fitting.samples import Samples
from cranioshape.fitting.surfaces import SurfaceFitting
from cranioshape.fitting.target import Solid
from cranioshape.geometry.sampling import thinned
from cranioshape.geometry.surface import Surface, dot
from cranioshape.gp.regression import regress_weights

LEAST_SEEN = 0.25  # of the surface
MISFIT_REACH_MM = 12.0
_LANDMARK_LIMIT_SD = 5.0


def require_share(mean: Surface, seen: Flags, among: Flags, least: float, message: str) -> None:
    if (share := mean.areas @ (seen & among) / max(mean.areas @ among, 1e-9)) < least:
        raise InputError(message.format(share))


def check_landmarks(fitting: SurfaceFitting, fit: Fit) -> None:
    if len(landmarks := fitting.landmarks):
        gaps = np.linalg.norm(fit.points[fitting.landmark_vertices] - landmarks.target, axis=1)
        excess = gaps / np.sqrt(np.einsum("kii->k", landmarks.covariances) / 3)
        if excess.max() > _LANDMARK_LIMIT_SD:
            raise InputError(
                f"The landmark {landmarks.labels[excess.argmax()]!r} is {gaps[excess.argmax()]:.0f} mm from where the "
                "bone puts it. Check its name, its side, and whether the points are RAS or LPS."
            )


def subject_of(
    template: Template, fit: Fit, target: Samples, solid: Solid | None, flags: tuple[Flags, Flags, Flags, Flags]
) -> Subject:
    """`flags` are those of a `Subject`, in its order."""
    scanned, shape = fit.pose.inverse().apply(target.points), fit.shape
    spacing = max(target.spacing, np.sqrt(shape.area / 100_000))
    sections = scanned[(np.abs(scanned - template.mean.centroid) < spacing / 2).any(1)]
    misfit = _misfit(shape, scanned, template.unit).astype(np.float16)
    if solid is not None:  # where bones have fused in the scan, as at the jaw joint, none is missing
        misfit[solid.depth_at(fit.points) > 0, 0] = 0
    points, doubt = shape.points.astype(np.float32), _doubt(template, shape, flags[0]).astype(np.float16)
    return Subject(points, doubt, *flags, misfit, sections, fit.pose.matrix, target.edges)


def _doubt(template: Template, shape: Surface, seen: Flags) -> Floats:
    prior, (sites, areas) = template.prior, thinned(template.mean, 2000)
    sites, areas = sites[seen[sites]], areas[seen[sites]]
    variances = np.maximum(INDEPENDENT_AREA_MM2 * template.unit**2 / areas, 1) * (0.5 * template.unit) ** 2
    factor = regress_weights(prior.design(sites, shape.normals[sites]), np.zeros(len(sites)), variances)[1]
    noise = np.random.default_rng(np.packbits(seen).tolist()).standard_normal(prior.rank)
    return prior.instance(linalg.solve_triangular(factor.T, noise)) - prior.mean


def _misfit(shape: Surface, scanned: Floats, size: float) -> Floats:
    """A robust fit passes over holes and spikes, so they show in what it leaves unexplained, not in its shape."""
    reach = MISFIT_REACH_MM * size
    absent = cKDTree(scanned, balanced_tree=False).query(shape.points, distance_upper_bound=reach)[0].clip(max=reach)
    corners = np.concatenate([np.arange(len(shape.points)), shape.cells[:, 0]])
    surface = cKDTree(np.concatenate([shape.points, shape.points[shape.cells].mean(1)]), balanced_tree=False)
    gaps, nearest = surface.query(scanned, distance_upper_bound=reach)
    off = np.flatnonzero(np.isfinite(gaps) & (gaps > 1.5 * size))
    base = corners[nearest[off]]
    off = off[dot(scanned[off] - shape.points[base], shape.normals[base]) > 0]  # not the lining of a sinus
    # It counts where it grows from. A head holder or the coronoid process comes close, but has no root here.
    tree, roots, excess = cKDTree(scanned[off]), np.flatnonzero(gaps[off] < 3.0 * size), np.zeros(len(absent))
    if len(roots):
        links = tree.sparse_distance_matrix(tree, 3.5 * size, output_type="coo_matrix").tocsr()
        root = dijkstra(links, indices=roots, return_predecessors=True, limit=reach, min_only=True)[2]
        np.maximum.at(excess, corners[nearest[off[root[root >= 0]]]], gaps[off[root >= 0]])
    return np.column_stack([absent, excess])
