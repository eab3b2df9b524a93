"""From a T1 scan to a skull in voxels."""

from dataclasses import asdict

import numpy as np
import SimpleITK as sitk

from cranioshape.arrays import Flags
from cranioshape.fitting.samples import beyond
from cranioshape.geometry.morphology import grown
from cranioshape.geometry.slices import widest_step
from cranioshape.geometry.surface import join
from cranioshape.geometry.volume import Volume
from cranioshape.geometry.voxelize import voxelize
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.blocks import Blocks, Nearness
from cranioshape.head.bone import Bone, solid_from_mask, target_of
from cranioshape.head.estimate import Estimate
from cranioshape.head.landmarks import Placed
from cranioshape.head.mr import gaps, tables
from cranioshape.head.mr.lines import Layout, Reading, Scan
from cranioshape.head.mr.verdict import Quality, require_head
from cranioshape.head.reference import BONES
from cranioshape.head.segmented import Segmented, segment_values
from cranioshape.head.segments import THIN_BONE
from cranioshape.model.shape import Joint, ShapeModel
from cranioshape.progress import Progress

_COARSEST_VOXEL_MM = 1.05
_LEAST_JAW_SHARE = 0.03  # of its vertices: the condyles
_LEAST_SUPPORT = 0.25
_MOST_FITS = 4
_SINUS_WALL_MM, _AIR = 1.5, 0.18


def segment_mr(
    image: sitk.Image, model: ShapeModel, joint: Joint | None, placed: list[Placed], fill: bool, tell: Progress
) -> tuple[Bone, Segmented]:
    """`placed` are the user's landmarks on the cranium and on the mandible."""
    anatomy = Anatomy.of_point_data(model.point_data)
    tell(0.0, "Finding the scalp and the brain")
    scan, layout = Scan.of(image), Layout.of_cranium(anatomy)
    require_head(scan)
    tell(0.15, "Fitting the cranium")
    rough = tables.rough_fit(model, anatomy, scan, placed[0])
    fit, lost = rough.fit, np.zeros(len(layout.sites), bool)
    # Under a defect, CSF passes for bone and draws the fit in. Away from the holes found so far, it springs back.
    for attempt in range(_MOST_FITS):
        usable, known = ~(fit.shape.grow(lost, 5) & anatomy.wall), lost.sum()
        fit = tables.fit_cranium(model, layout, scan, fit, placed[0].correspondences(), usable)
        tell(0.3 + 0.05 * attempt, "Reading the inner and the outer table")
        reading = Reading.of(scan, layout, fit)
        holes, lost = gaps.wall_holes(model, anatomy, scan, fit, reading)
        if lost.sum() <= 1.1 * known or lost[anatomy.wall].mean() > 0.7:
            break
    fit = tables.rigid(fit)
    quality = Quality.of(anatomy, scan, rough, fit, reading.pooled(fit.shape, 2), lost)
    quality.require_skull()
    doubtful = [gaps.unsupported(scan, fit, reading, ~anatomy.wall & ~anatomy.inner & ~lost)]
    parts = [tables.refine(model, layout, scan, fit, reading, lost | doubtful[0])]

    if joint is not None:
        tell(0.65, "Fitting the mandible")
        layout = Layout.of_mandible(joint.mandible.mean)
        jaw = tables.fit_mandible(joint, layout, scan, fit, placed[1].correspondences())
        reading = Reading.of(scan, layout, jaw)
        gone = gaps.unsupported(scan, jaw, reading, reading.inside)
        shown = reading.inside & ~gone & scan.in_head(jaw.points)
        if shown.mean() > _LEAST_JAW_SHARE and reading.pooled(jaw.shape, 2).support(jaw)[shown].mean() > _LEAST_SUPPORT:
            parts, doubtful = (
                [*parts, tables.refine(joint.mandible, layout, scan, jaw, reading, gone)],
                [*doubtful, gone],
            )

    tell(0.8, "Naming the bones")
    gone, unsure = np.pad(lost, (0, sum(map(len, doubtful[1:])))), np.concatenate(doubtful)
    labels = _labels(scan, parts, gone, unsure & ~gone, fill)
    solid = solid_from_mask(labels.values > 0, labels.grid)
    surface, nearness = solid.field.isosurface(solid.level), Nearness(join([part.surface for part in parts]))
    sd, target = np.concatenate([part.sd for part in parts]), target_of(solid, surface, scan.edges)
    bone = Bone(
        "mr", scan.image.grid, solid, surface, target, step=widest_step(image), sd=lambda at: sd[nearness(at)[0]]
    )
    return bone, Segmented(labels, solid, parts, holes, lost, asdict(quality), quality.doubts())


def _labels(scan: Scan, parts: list[Estimate], lost: Flags, doubtful: Flags, fill: bool) -> Volume:
    """On the scan's lattice, subdivided if it is coarse. The flags are over the vertices of all parts."""
    surface, lattice = join([part.surface for part in parts]), scan.image.grid
    box = lattice.crop(lattice.box_around(surface.points, 3.0))
    grid = box.rescaled(1 / np.ceil(box.spacing / _COARSEST_VOXEL_MM))
    mask = voxelize(surface, grid)
    blocks = Blocks.of(Volume(mask, grid), Nearness(surface))
    values = segment_values(parts)[blocks.vertex]
    values[blocks.evened(doubtful[blocks.vertex])] = THIN_BONE.value * fill
    kept = scan.in_head(blocks.points) & (beyond(blocks.points, scan.edges) < 1) & ~_in_sinus(scan, parts[0], blocks)
    return Volume(blocks.on(grid, values * (kept & ~blocks.evened(lost[blocks.vertex]))) * mask, grid)


def _in_sinus(scan: Scan, cranium: Estimate, blocks: Blocks) -> Flags:
    """The model's sinuses are solid. Where there is one in nearly everyone, what is deep and dark is its air."""
    model, vertex = cranium.model, np.minimum(blocks.vertex, len(cranium.seen) - 1)
    points, at = model.mean.points, {name: model.mean.points[mark.vertex] for name, mark in model.landmarks.items()}
    midface = np.isin(
        model.point_data["bone"],
        [BONES.index(name) for name in ("maxilla", "ethmoid", "lacrimal", "palatine", "concha")],
    )
    body = (model.point_data["bone"] == BONES.index("sphenoid")) & (np.abs(points[:, 0]) < 18)
    brow = np.linalg.norm((points - at["nasion"]) * (1, 0.8, 1), axis=1) < 26
    height = (
        cranium.fit.pose.inverse().apply(blocks.points)[:, 2]
        - cranium.fit.shape.points[model.landmarks["acanthion"].vertex, 2]
    )
    room = (blocks.vertex == vertex) & (midface | body | brow)[vertex] & (blocks.gap < -_SINUS_WALL_MM) & (height > 0)
    dark = room & (scan.masks.image.at(blocks.points) < _AIR)
    sinus = blocks.array((dark & (blocks.gap < -3)) | (room & midface[vertex] & (blocks.gap < -4)))
    return grown(sinus, 3)[blocks.index] & room
