"""Bringing one case into correspondence with a template (thesis 6.1.3)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from scipy import linalg
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import cKDTree

from cranioshape.arrays import Flags, Floats
from cranioshape.building.subject import Subject
from cranioshape.building.template import Template
from cranioshape.errors import InputError
from cranioshape.fitting.landmarks import LandmarkPairs
from cranioshape.fitting.matching import INDEPENDENT_AREA_MM2, fit_surface
from cranioshape.fitting.pairs import TARGET_SAMPLES
from cranioshape.fitting.registration import Fit, last
from cranioshape.fitting.samples import Samples
from cranioshape.fitting.snapping import offset_smoothly, snap, surface_offsets
from cranioshape.fitting.start import choose_start
from cranioshape.fitting.surfaces import SurfaceFitting
from cranioshape.fitting.target import Solid
from cranioshape.geometry.alignment import Pose
from cranioshape.geometry.sampling import thinned
from cranioshape.geometry.surface import Surface, dot, spread, unit
from cranioshape.gp.regression import regress_weights
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.bone import bone_from
from cranioshape.head.defects import bare_vertices, find_holes, lost_surface
from cranioshape.head.locate import locate
from cranioshape.head.verdict import CLOSEST_RIVAL
from cranioshape.model.shape import ShapeModel
from cranioshape.workflows.things import Thing

SURGICAL_HOLE_MM2 = 1000.0  # smaller holes in a braincase may be natural, and are left to the comparison with others
LEAST_CRANIUM_MM2 = 40_000.0  # a quarter of a cranium's surface, and twice a mandible's
# Shares of the surface: of all, how much must be seen; of what is scanned and not a defect, how much must match.
LEAST_SEEN, LEAST_WALL_MATCHED, LEAST_BASE_MATCHED, LEAST_MATCHED = 0.25, 0.75, 0.4, 0.6
MISFIT_REACH_MM = 12.0
COARSEST_MM = 3.0
TOO_LITTLE = "It holds too little bone for a cranium."
_LANDMARK_LIMIT_SD = 5.0
_LEAST_CUT_SHARE, _OVERHANG_SHARE = 0.005, 0.05  # of the area, and of the size


def register_cranium(template: Template, source: sitk.Image | Surface, landmarks: LandmarkPairs) -> Subject:
    mean, prior, anatomy = template.mean, template.prior, template.anatomy
    assert anatomy is not None
    bone = bone_from(source)
    target = bone.target.uncut()
    if target.area < LEAST_CRANIUM_MM2:
        raise InputError(TOO_LITTLE)
    location = locate(mean, prior, target)
    start, doubtful = location.fit, location.rival >= CLOSEST_RIVAL
    if doubtful and landmarks.fix_the_pose:
        start, doubtful = Fit(mean, np.zeros(0), landmarks.pose("rigid")), False
    sites = spread(mean.points, np.where(anatomy.wall, 7.0, 4.0))
    pinned = SurfaceFitting(template.model, target, landmarks, "geman-mcclure").observations
    fit = last(fit_surface(prior, start, target, sites, np.geomspace(6, 1.8, 14).tolist(), pinned))
    bare = bare_vertices(fit, anatomy, target)
    offsets, lost = surface_offsets(fit.points, fit.normals, target, 4.0), np.zeros(len(bare), bool)
    for hole in find_holes(fit, anatomy, bare):
        if hole.area > SURGICAL_HOLE_MM2:
            lost |= mean.grow(lost_surface(fit, anatomy, target, hole.vertices, offsets))
    fit = snap(fit, target, ~lost, [(2.0, 20.0), (1.5, 3.0), (1.0, 0.5)])
    seen = ~lost & (np.abs(surface_offsets(fit.points, fit.normals, target, 2.0)) < 1.0)
    judged = ~lost & target.scanned(fit.points, 8.0)
    _check_landmarks(template, fit, landmarks)
    _check_cranium(mean, anatomy, seen, judged, doubtful)
    if bone.step > COARSEST_MM:  # thick slices blur what lies along them, which would teach too thick a crown
        axis = unit(np.linalg.inv(bone.grid.steps)[:, bone.grid.spacing.argmax()])
        sharp = np.abs(fit.normals @ axis) * bone.step < COARSEST_MM
        seen, judged = seen & sharp, judged & sharp
    return _subject(template, fit, target, target.solid, (seen, judged, lost, bare & judged))


def register_bone(
    template: Template, source: sitk.Image | Surface, landmarks: LandmarkPairs, starts: Sequence[Pose] = ()
) -> Subject:
    """Any bone but a cranium. With `starts`, it lies at about one of them in the scan of a head."""
    mean, solid = template.mean, None
    model = replace(template.model, modes=template.prior)
    if starts:
        head = bone_from(source).target.uncut()
        fitting, solid = SurfaceFitting(model, head.as_samples(), landmarks, "geman-mcclure"), head.solid
        fit = fitting.best_of([Fit(mean, np.zeros(0), pose) for pose in starts])[1]
    else:
        fitting, fit = _found(model, Thing.load(source, "case"), landmarks)
    fit = fitting.globally(fit, "rigid", first_stage=int(bool(starts)))
    for stiffness in (20.0, 2.0):
        offsets, seen = fitting.offsets(mean.moved_to(fit.points))
        fit = replace(fit, shape=offset_smoothly(fit.shape, offsets, seen * 1.0, stiffness))
    offsets, seen = fitting.offsets(mean.moved_to(fit.points))
    seen &= np.abs(offsets) < template.unit
    judged, none = fitting.target.scanned(fit.points, 4 * template.unit), np.zeros(len(seen), bool)
    _check_landmarks(template, fit, landmarks)
    _require(mean, seen, ~none, LEAST_SEEN, "Only {:.0%} of the bone was found in it.")
    _require(mean, seen, judged, LEAST_MATCHED, "The reference does not fit it: {:.0%} matched. Landmarks may help.")
    return _subject(template, fit, fitting.target, solid, (seen, judged, none, none))


def _found(model: ShapeModel, thing: Thing, landmarks: LandmarkPairs) -> tuple[SurfaceFitting, Fit]:
    """The pose of a bone that is about all of a case, and the case without the faces at which it was cut off."""
    mean = model.mean
    if thing.dimension != 3:
        raise InputError("It is 2D. Give a volume or a surface.")
    if not 0.2 < (ratio := thing.surface.size / mean.size) < 8:
        raise InputError(f"It is {ratio:.2g} times the size of the reference. Check that both are in mm.")
    count = int(np.clip(TARGET_SAMPLES[3] * thing.surface.area / mean.area, TARGET_SAMPLES[3], 300_000))
    fitting = SurfaceFitting(
        model, Samples.on(thing.surface, count, mean.size, thing.edges), landmarks, "geman-mcclure"
    )
    fit, two_sided = Fit(mean, np.zeros(0), landmarks.pose("rigid")), thing.mesh is not None and thing.mesh.is_open
    start = choose_start(
        model.modes,
        fit,
        fitting.term(),
        fitting.pinned,
        size=mean.size,
        freedom="rigid",
        search=not landmarks.fix_the_pose,
        two_sided=two_sided or mean.is_open,
    )
    target, fit = fitting.target.flipped() if start.inside_out else fitting.target, replace(fit, pose=start.pose)
    if len(cuts := target.flat_faces(_LEAST_CUT_SHARE * mean.area / target.spacing**2)):
        rough = replace(fitting, target=target.ended_at(cuts)).best_of([fit])[1]
        # The others are flat anatomy.
        target = target.ended_at(cuts[(rough.points @ cuts[:, :3].T + cuts[:, 3]).max(0) > _OVERHANG_SHARE * mean.size])
    return replace(fitting, target=target), fit


def _check_cranium(mean: Surface, anatomy: Anatomy, seen: Flags, judged: Flags, doubtful: bool) -> None:
    _require(mean, seen, anatomy.wall, LEAST_SEEN, "Only {:.0%} of a braincase was found in it.")
    _require(mean, seen, judged & anatomy.wall, LEAST_WALL_MATCHED, "The braincase fits poorly: {:.0%} matched.")
    if doubtful:
        raise InputError("Its pose is doubtful, as it holds too little of the base. Give three landmarks or more.")
    if mean.areas @ (base := judged & ~anatomy.wall) > 0.05 * mean.area:
        _require(mean, seen, base, LEAST_BASE_MATCHED, "The base and the face fit poorly: {:.0%} matched.")


def _require(mean: Surface, seen: Flags, among: Flags, least: float, message: str) -> None:
    if (share := mean.areas @ (seen & among) / max(mean.areas @ among, 1e-9)) < least:
        raise InputError(message.format(share))


def _check_landmarks(template: Template, fit: Fit, landmarks: LandmarkPairs) -> None:
    if len(landmarks):
        vertices = cKDTree(template.mean.points).query(landmarks.source)[1]
        gaps = np.linalg.norm(fit.points[vertices] - landmarks.target, axis=1)
        excess = gaps / np.sqrt(np.einsum("kii->k", landmarks.covariances) / 3)
        if excess.max() > _LANDMARK_LIMIT_SD:
            raise InputError(
                f"The landmark {landmarks.labels[excess.argmax()]!r} is {gaps[excess.argmax()]:.0f} mm from where the "
                "bone puts it. Check its name, its side, and whether the points are RAS or LPS."
            )


def _subject(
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
