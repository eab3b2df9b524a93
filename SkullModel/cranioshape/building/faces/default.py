"""Learning the default face: a population's mean skin on the mean skull, corrected by heads and a table of depths."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from cranioshape.arrays import Floats, Indices
from cranioshape.fitting.target import Solid
from cranioshape.geometry.distance import signed_distance
from cranioshape.geometry.remesh import FLIP_X, symmetric_mesh, symmetrized
from cranioshape.geometry.sampling import even_samples
from cranioshape.geometry.surface import Surface, capped, dot, unit
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.geometry.voxelize import voxelize
from cranioshape.gp.kernels import Gaussian, Matern, distances
from cranioshape.gp.lowrank import LowRankProcess
from cranioshape.gp.regression import Regression
from cranioshape.head.face.carrying import carried
from cranioshape.head.face.depths import pierced, places_on
from cranioshape.head.face.scanned import skin_offsets
from cranioshape.head.face.skull import WholeSkull
from cranioshape.head.face.tissue import BUILD_SHARE
from cranioshape.model.shape import Landmark, ShapeModel

HEAD_WEIGHT, MOST_HEADS_WEIGHT = 0.1, 0.4  # of one person, and of all of them beside the population's mean
_EDGE_MM, _VOXEL_MM = 2.1, 0.8
_NECK_MM = 50.0
_ANCHORING, _ANCHOR_NOISE_MM = Matern(30.0, 3.0), 1.0  # a landmark's place and direction are only about the table's
_SD_REACH_MM = 22.0
_EARS_MM = 55.0  # from the midline. They ride on the fat beside them
_MOVING_ROUNDS = 300  # of smoothing, after which thicker tissue moves a nose or an ear and does not swell it
_FREE_SD_MM = 2.5  # of the nose, the lips, the eyes and the ears, whose form no depth gives
# The cornea lies about 16 mm before the orbit's lateral rim (Stephan, J Forensic Sci 47(4), 2002, advises such
# exophthalmometer values). The closed lid and the skin on the rim are estimated to add 3.
_LID_BEFORE_RIM_MM, _GLOBE, _ALMOND = 19.0, Gaussian(11.0), np.array([0.8, 0.3, 1.0])
_ORBIT = "supraconchion", "orbitale", "frontomalare_orbitale"


def learn_face(
    model: ShapeModel,
    population: tuple[WholeSkull, Surface],
    heads: Sequence[tuple[WholeSkull, Solid]],
    table: Mapping[str, tuple[float, float]],
) -> ShapeModel:
    """`population` is a mean skull and its skin. `table` has the mean and SD of depth at each of the `PLACES`."""
    skull, skin = population
    skin = skin.moved_to(skull.pose.inverse().apply(skin.points))
    skin, twin = _remeshed(carried(skin, skull.surface, model.mean))
    skin = _with_eyes(skin, model)

    weight = min(HEAD_WEIGHT, MOST_HEADS_WEIGHT / max(len(heads), 1))
    offsets = sum((weight * _departure(model, skin, *head) for head in heads), np.zeros(len(twin)))
    skin = skin.moved_to(skin.points + symmetrized(offsets, twin)[:, None] * _outward(skin))

    names, bone, needles = places_on(model)
    means, sds = np.array([table[name.removesuffix("_left").removesuffix("_right")] for name in names]).T
    for _ in range(2):
        sites, depths = pierced(skin, model.mean.points[bone], needles)
        lacking = (means - depths) * dot(needles, skin.normals[sites])
        cross = _ANCHORING.of_distance(distances(skin.points, skin.points[sites]))
        offsets = Regression(cross[sites], lacking, 2 * _ANCHOR_NOISE_MM**2 + sds**2 / 2).mean(cross)
        skin = skin.moved_to(skin.points + symmetrized(offsets, twin)[:, None] * _outward(skin))

    sites = pierced(skin, model.mean.points[bone], needles)[0]
    near = np.exp(-distances(skin.points, skin.points[sites]) / _SD_REACH_MM * 3)
    # Fat lies on open skin, and little of it in the nose and the lips.
    crumpled = skin.smooth((40 * skin.smooth(1 - dot(skin.normals, _outward(skin)), 8)).clip(max=1), 25)
    table_sd = skin.smooth(near @ sds / near.sum(1), 60)
    depth_sd = table_sd * (1 - 0.5 * crumpled * (np.abs(skin.points[:, 0]) < _EARS_MM))
    free_sd = np.sqrt((_FREE_SD_MM * _unsupported(skin, model.mean)) ** 2 * crumpled + table_sd**2 - depth_sd**2)
    depth_sd, free_sd = skin.smooth(depth_sd, 10), _FREE_SD_MM * np.tanh(skin.smooth(free_sd, 10) / _FREE_SD_MM)
    data = {"twin": twin, "depth_sd_mm": symmetrized(depth_sd, twin), "free_sd_mm": symmetrized(free_sd, twin)}
    landmarks = {name: Landmark(int(site), float(sd)) for name, site, sd in zip(names, sites, sds, strict=True)}
    data["direction"] = _outward(skin, _MOVING_ROUNDS).astype(np.float32)
    build = BUILD_SHARE**0.5 * data["depth_sd_mm"][:, None] * data["direction"]
    modes = LowRankProcess(skin.points, build[:, :, None].astype(np.float32))
    return ShapeModel(skin.cells, modes, None, data, landmarks, {"heads": len(heads), "weight_of_a_head": weight})


def _outward(skin: Surface, rounds: int = 30) -> Floats:
    """Along the normals themselves, a move would turn an ear or a nostril inside out."""
    return unit(skin.smooth(skin.normals, rounds))


def _remeshed(skin: Surface) -> tuple[Surface, Indices]:
    """Evenly and symmetrically, and open at the neck as before."""
    closed = capped(skin)
    neck = len(skin.points) + closed.points[len(skin.points) :, 2].argmin()
    closed.points[neck, 2] -= _NECK_MM  # so that its lid does not graze the chin
    grid = Grid.around(np.concatenate([closed.points, closed.points * FLIP_X]), _VOXEL_MM, 5.0)
    depth = -signed_distance(Volume(voxelize(closed, grid), grid)).values
    mesh, twin = symmetric_mesh(Volume(ndimage.gaussian_filter(depth + depth[..., ::-1], 1.1) / 2, grid), _EDGE_MM)
    points, normals = even_samples(skin, 1_000_000)
    gaps, nearest = cKDTree(points).query(mesh.points, distance_upper_bound=3.0)
    nearest[np.isinf(gaps)] = 0  # back onto the skin, from which the voxels' steps had moved it
    offsets = np.where(np.isfinite(gaps), dot(points[nearest] - mesh.points, normals[nearest]), 0)
    mesh = mesh.moved_to(mesh.points + symmetrized(offsets, twin).clip(-0.4, 0.4)[:, None] * mesh.normals)
    lid = Surface(closed.points, closed.cells[(closed.cells == neck).any(1)])
    keep = cKDTree(even_samples(lid, 20_000)[0]).query(mesh.points)[0] > 3.0
    keep = mesh.largest_patch(keep & keep[twin])
    keep &= np.isin(np.arange(len(keep)), mesh.cells[keep[mesh.cells].all(1)])
    rim = keep & mesh.grow(~keep)
    points = np.where(
        rim[:, None], np.column_stack([mesh.smooth_among(a, rim, 12) for a in mesh.points.T]), mesh.points
    )
    return mesh.moved_to(points).part(keep), (np.cumsum(keep) - 1)[twin[keep]]


def _with_eyes(skin: Surface, model: ShapeModel) -> Surface:
    """The population's skin has flat lids, and no depth is measured over an eye."""
    above, below, side = (model.mean.points[model.landmarks[f"{name}_left"].vertex] for name in _ORBIT)
    centre, bone = (above + below) / 2, model.mean.points
    rim = bone[(np.abs(bone[:, 2] - centre[2]) < 2) & (bone[:, 0] > side[0] - 3), 1].min()
    lid = pierced(skin, centre[None], np.array([[0, -1.0, 0]]))[0]
    folded = np.column_stack([np.abs(skin.points[:, 0]), skin.points[:, 1:]])
    bulge = _GLOBE.of_distance(distances(folded * _ALMOND, skin.points[lid] * _ALMOND))
    return skin.moved_to(skin.points + bulge * (0, rim - _LID_BEFORE_RIM_MM - skin.points[lid[0], 1], 0))


def _departure(model: ShapeModel, skin: Surface, skull: WholeSkull, head: Solid) -> Floats:
    """How much further out a head's skin lies than the template on its skull. Smoothing leaves none of its features."""
    own = carried(skin, model.mean, skull.surface)
    offsets = skin_offsets(head, skull.pose.apply(own.points), skull.pose.turn(_outward(own)))
    known = np.isfinite(offsets) & (skull.sd[cKDTree(skull.surface.points).query(own.points)[1]] < 2.5)
    return skin.smooth(np.where(known, offsets, 0), 40)


def _unsupported(skin: Surface, skull: Surface) -> Floats:
    """From 0 to over 1: how far skin is from lying flat on bone."""
    depth, nearest = cKDTree(skull.points).query(skin.points)
    slant = 1 - dot(unit(skin.points - skull.points[nearest]), skin.normals)
    return skin.smooth((2.5 * skin.smooth(slant, 10) * (depth / 10).clip(max=1.5)).clip(0, 1.6), 10)
