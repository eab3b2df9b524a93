"""From the bone of a CT, a mask or a mesh to a skull whose bones have names."""

from dataclasses import asdict, replace

import numpy as np

from cranioshape.arrays import Flags, Floats
from cranioshape.fitting.matching import fit_surface, geman_mcclure_weight
from cranioshape.fitting.registration import Fit
from cranioshape.fitting.snapping import offset_smoothly, surface_offsets
from cranioshape.fitting.target import Target
from cranioshape.geometry.sampling import even_vertices
from cranioshape.geometry.surface import Surface, dot, join
from cranioshape.geometry.volume import Volume
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.blocks import Blocks, Nearness
from cranioshape.head.bone import Bone
from cranioshape.head.ct.partition import CRANIUM, MANDIBLE, OTHER, partition
from cranioshape.head.ct.thin import thin_bone
from cranioshape.head.estimate import Estimate
from cranioshape.head.examination import Examination
from cranioshape.head.jaw import beside, find_jaw
from cranioshape.head.landmarks import Placed
from cranioshape.head.segmented import Segmented, segment_values
from cranioshape.head.segments import HARDWARE, THIN_BONE, value_of
from cranioshape.head.survey import REACH_MM
from cranioshape.model.shape import Joint, ShapeModel
from cranioshape.threads import begun

_SETTLING_SCALES_MM, _MOMENTUM = (2.5,) * 4, 0.6


def name_bones(found: Examination, parts: list[Estimate], knows_mandible: bool, fill: bool) -> Segmented:
    """`parts` are those of `estimate_parts`."""
    model, bone, survey = parts[0].model, found.bone, found.survey
    anatomy = Anatomy.of_point_data(model.point_data)
    surface, field = join([part.surface for part in parts]), bone.solid.field
    field, nearness = field.crop(field.grid.box_around(surface.points, 32.0)), Nearness(surface)
    kept, grid = field.values.copy(), field.grid
    if bone.specks is not None:
        vertex, gap = nearness(bone.specks)
        kept[grid.nearest(bone.specks[(gap < 2) & ~np.isin(vertex, np.flatnonzero(anatomy.wall))])] = (
            1.3 * bone.solid.level
        )
    dense = kept > bone.solid.level
    blocks = Blocks.of(Volume(dense, grid), nearness)
    owner, left_out = partition(bone.solid, blocks, parts, _on_skin(bone, blocks, surface.normals[blocks.vertex]))
    values = segment_values(parts)[blocks.vertex]
    strayed = (owner == CRANIUM) & (blocks.vertex >= len(parts[0].seen))
    values[strayed] = segment_values(parts[:1])[Nearness(parts[0].surface)(blocks.points[strayed])[0]]
    values[owner == MANDIBLE], values[owner == OTHER] = value_of("mandible", True), 0
    labels = blocks.on(grid, values) * dense

    kept[dense & (labels == 0)] = bone.solid.level / 2
    if fill:
        thin = thin_bone(anatomy, parts[0], bone, survey, grid) & ~dense
        labels[thin], kept[thin] = THIN_BONE.value, 1.5 * bone.solid.level
    if found.hardware is not None:
        labels[found.hardware.mask.nearest_on(grid)] = HARDWARE.value
    solid = replace(bone.solid, field=Volume(kept, grid))
    quality, doubts = asdict(found.quality), found.doubts(whole=False)
    if not knows_mandible and ((owner == CRANIUM) & (blocks.gap > 5)).sum() * blocks.grid.voxel_volume > 2000:
        doubts.append(
            "The model has no mandible, so one in the scan was named after the nearest bones. Use a whole skull."
        )
    return Segmented(
        Volume(labels, grid),
        solid,
        parts,
        survey.defects,
        quality,
        doubts,
        left_out.sum() * blocks.grid.voxel_volume,
        found.hardware is not None and bool(found.hardware.hides(survey.points[model.mean.grow(survey.lost)]).any()),
    )


def estimate_parts(model: ShapeModel, joint: Joint | None, found: Examination, placed: list[Placed]) -> list[Estimate]:
    """The cranium, and the mandible if the scan has one. `placed` are the user's landmarks on each."""
    bone, survey, prepared = found.bone, found.survey, begun(lambda: model.open_covariance)
    sound, sites = ~survey.lost & ~survey.sheets, even_vertices(model.mean, 4.5)
    sites, landmarks = sites[~model.mean.grow(~sound)[sites]], placed[0].correspondences()
    fit = fit_surface(model.modes, survey.fit, survey.target, sites, _SETTLING_SCALES_MM, landmarks, _MOMENTUM)
    offsets, smooth = _borne_out(fit, survey.target, sound)
    prepared()

    def estimate(model: ShapeModel, fit: Fit, offsets: Floats) -> Estimate:
        return Estimate.of(model, fit, offsets, bone.noise_on(fit.shape.moved_to(fit.points)))

    cranium = begun(lambda: estimate(model, fit, offsets))
    if joint is not None:
        target = beside(smooth, survey.target)
        if (jaw := find_jaw(joint, fit, target, placed[1].correspondences())) is not None:
            mandible = estimate(joint.mandible, jaw, _borne_out(jaw, target, np.ones(len(jaw.points), bool))[0])
            return [cranium(), mandible]
    return [cranium()]


def _borne_out(fit: Fit, target: Target, usable: Flags) -> tuple[Floats, Surface]:
    """The offsets to the scanned surface, and the fit moved by them. One unlike its neighbours is to something else."""
    offsets = np.where(usable, surface_offsets(fit.points, fit.normals, target, REACH_MM), np.nan)
    smooth = offset_smoothly(fit.shape, offsets, np.nan_to_num(geman_mcclure_weight(offsets, 3.0)), 4.0)
    offsets[np.abs(offsets - dot(smooth.points - fit.shape.points, fit.shape.normals)) > 1.5] = np.nan
    return offsets, smooth.moved_to(fit.pose.apply(smooth.points))


def _on_skin(bone: Bone, blocks: Blocks, normals: Floats) -> Flags:
    outside = np.flatnonzero(blocks.gap > 2)
    on_skin = np.zeros(len(blocks), bool)
    on_skin[outside] = bone.is_air(blocks.points[outside] + 4 * normals[outside])
    return on_skin
