"""From a T1 scan to a skull in voxels."""

from collections.abc import Callable
from dataclasses import asdict

import numpy as np
import SimpleITK as sitk

from cranioshape.arrays import Flags, Floats
from cranioshape.fitting.registration import Fit
from cranioshape.fitting.samples import beyond
from cranioshape.geometry.morphology import grown
from cranioshape.geometry.slices import widest_step
from cranioshape.geometry.surface import join
from cranioshape.geometry.volume import Volume
from cranioshape.geometry.voxelize import voxelize
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.blocks import Blocks, Nearness
from cranioshape.head.bone import Bone, solid_from_mask, target_of
from cranioshape.head.clutter import Clutter
from cranioshape.head.defects import Hole
from cranioshape.head.estimate import Estimate
from cranioshape.head.landmarks import Placed
from cranioshape.head.mr import gaps, tables
from cranioshape.head.mr.lines import Layout, Reading, Scan
from cranioshape.head.mr.verdict import Quality, require_head
from cranioshape.head.reference import BONES
from cranioshape.head.segmented import Segmented, segment_values
from cranioshape.head.segments import THIN_BONE
from cranioshape.model.shape import Joint, ShapeModel
from cranioshape.progress import Progress, stage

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
    fit, reading, holes, lost = _around_holes(model, anatomy, scan, rough.fit, placed[0], stage(tell, 0.25, 0.5))
    quality = Quality.of(anatomy, scan, rough, fit, reading, lost)
    quality.require_skull()
    doubtful = [gaps.unsupported(scan, fit, reading, ~anatomy.wall & ~anatomy.inner & ~lost)]
    parts = [tables.refine(model, layout, scan, fit, reading, lost | doubtful[0])]

    tell(0.65, "Fitting the mandible")
    if joint is not None and (jaw := _mandible(joint, scan, fit, placed[1])) is not None:
        parts.append(jaw[0])
        doubtful.append(jaw[1])

    tell(0.8, "Naming the bones")
    gone, unsure = np.pad(lost, (0, sum(map(len, doubtful[1:])))), np.concatenate(doubtful)
    labels = _labels(scan, parts, gone, unsure & ~gone, fill)
    solid = solid_from_mask(labels.values > 0, labels.grid)
    target = target_of(Clutter.of(solid), scan.edges)
    bone = Bone("mr", scan.image.grid, solid, target, step=widest_step(image), sd=_sd_near(parts))
    return bone, Segmented(labels, solid, parts, holes, asdict(quality), quality.doubts())


def _around_holes(
    model: ShapeModel, anatomy: Anatomy, scan: Scan, fit: Fit, placed: Placed, tell: Progress
) -> tuple[Fit, Reading, list[Hole], Flags]:
    """Under a defect, CSF passes for bone and draws the fit in. Away from the holes found so far, it springs back."""
    layout, lost = Layout.of_cranium(anatomy), np.zeros(len(fit.points), bool)
    for attempt in range(_MOST_FITS):
        tell(attempt / _MOST_FITS, "Reading the inner and the outer table")
        usable, known = ~(fit.shape.grow(lost, 5) & anatomy.wall), lost.sum()
        fit = tables.fit_cranium(model, layout, scan, fit, placed.correspondences(), usable)
        reading = Reading.of(scan, layout, fit)
        holes, lost = gaps.wall_holes(model, anatomy, scan, fit, reading)
        if lost.sum() <= 1.1 * known or lost[anatomy.wall].mean() > 0.7:
            break
    return tables.rigid(fit), reading, holes, lost


def _mandible(joint: Joint, scan: Scan, cranium: Fit, placed: Placed) -> tuple[Estimate, Flags] | None:
    """With the vertices at which the scan has no bone. None if it shows no mandible."""
    layout = Layout.of_mandible(joint.mandible.mean)
    fit = tables.fit_mandible(joint, layout, scan, cranium, placed.correspondences())
    reading = Reading.of(scan, layout, fit)
    gone = gaps.unsupported(scan, fit, reading, reading.inside)
    shown = reading.inside & ~gone & scan.in_head(fit.points)
    if shown.mean() < _LEAST_JAW_SHARE or reading.support(fit)[shown].mean() < _LEAST_SUPPORT:
        return None
    return tables.refine(joint.mandible, layout, scan, fit, reading, gone), gone


def _sd_near(parts: list[Estimate]) -> Callable[[Floats], Floats]:
    """Inside the fitted surfaces lie the rims of holes and the linings of sinuses, which no line was read across."""
    nearness, sd = Nearness(join([part.surface for part in parts])), np.concatenate([part.sd for part in parts])

    def at(points: Floats) -> Floats:
        vertex, gap = nearness(points)
        return np.hypot(sd[vertex], (-gap - 0.6).clip(0, 1.2) * 1.5)

    return at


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
    model, fit, vertex = cranium.model, cranium.fit, np.minimum(blocks.vertex, len(cranium.seen) - 1)
    points, bones, marks = model.mean.points, np.array(BONES)[model.point_data["bone"]], model.landmarks
    midface = np.isin(bones, ("maxilla", "ethmoid", "lacrimal", "palatine", "concha"))
    body = (bones == "sphenoid") & (np.abs(points[:, 0]) < 18)
    brow = np.linalg.norm((points - points[marks["nasion"].vertex]) * (1, 0.8, 1), axis=1) < 26
    height = fit.pose.inverse().apply(blocks.points)[:, 2] - fit.shape.points[marks["acanthion"].vertex, 2]
    room = (blocks.vertex == vertex) & (midface | body | brow)[vertex] & (blocks.gap < -_SINUS_WALL_MM) & (height > 0)
    dark = room & (scan.masks.image.at(blocks.points) < _AIR)
    sinus = blocks.array((dark & (blocks.gap < -3)) | (room & midface[vertex] & (blocks.gap < -4)))
    return grown(sinus, 3)[blocks.index] & room
