"""Telling cranium, mandible and all else apart, where the scan shows them as one bone.

What the model is sure of becomes a seed. The rest goes to the seeds that a random walk through the bone reaches
soonest (Grady 2006), so the borders fall where the bone is narrowest and faintest: in joints, and between teeth.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu
from scipy.spatial import cKDTree

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.fitting.target import Solid
from cranioshape.geometry.morphology import grown, shrunk
from cranioshape.geometry.surface import dot, unit
from cranioshape.head.blocks import Blocks
from cranioshape.head.estimate import Estimate
from cranioshape.head.reference import BONES
from cranioshape.head.regions import among_teeth
from cranioshape.threads import begun

UNKNOWN, CRANIUM, MANDIBLE, OTHER = range(4)
_JOINT_MM = 5.0
_NECK_RADIUS_MM, _NECK_GAP_MM, _JOINT_GAP_MM = 48.0, 4.5, 3.0
_THIN_FAR_MM, _FAR_MM = 12.0, 30.0
_LEAST_FRAGMENT_MM3 = 800.0  # more than a calcified choroid plexus


def partition(solid: Solid, blocks: Blocks, parts: list[Estimate], on_skin: Flags) -> tuple[Indices, Flags]:
    """Each block's owner, and the blocks that were left out although they might be a fragment.

    `on_skin` are those that have the open air close by.
    """
    pieces, sites = begun(lambda: _pieces(blocks, np.ones(len(blocks), bool))), _Sites.of(blocks, parts)
    owner = np.where(_surely_skull(blocks, parts, sites.in_neck), sites.part, UNKNOWN)
    piece = pieces()
    joined = (np.bincount(piece, owner != UNKNOWN) > 0)[piece]
    owner[joined & (blocks.gap > _reach(blocks, parts, sites))] = OTHER
    return _with_loose(blocks, parts, sites, _walked(solid, blocks, owner), on_skin)


@dataclass(frozen=True, eq=False)
class _Sites:
    """For each block: its place in the cranium's `own` frame, the nearest `part`, and what is around it."""

    own: Floats
    part: Indices
    bulky: Flags
    in_cavity: Flags
    in_neck: Flags

    @classmethod
    def of(cls, blocks: Blocks, parts: list[Estimate]) -> "_Sites":
        cranium = parts[0]
        own, upper = cranium.fit.pose.inverse().apply(blocks.points), blocks.vertex < len(cranium.seen)
        in_cavity = upper & cranium.model.point_data["inner"].take(blocks.vertex, mode="clip") & (own[:, 2] > -55)
        bulky = grown(shrunk(blocks.full, 1), 3)[blocks.index]
        return cls(own, np.where(upper, CRANIUM, MANDIBLE), bulky, in_cavity, upper & _in_neck(blocks, cranium))


def _reach(blocks: Blocks, parts: list[Estimate], sites: _Sites) -> Floats:
    """How far from the fitted surfaces a block may lie before it seeds what is not skull."""
    bones = np.concatenate([each.model.point_data["bone"] for each in parts])
    styloid = (bones[blocks.vertex] == BONES.index("temporal")) & ~sites.bulky
    spine, at_joint = sites.in_neck & ~styloid, ~np.concatenate([each.seen for each in parts])[blocks.vertex]
    streak = ~sites.bulky & among_teeth(sites.own, parts[0].fit.shape, bones[: len(parts[0].seen)])
    limits = {
        _JOINT_GAP_MM: (spine & at_joint) | streak,
        _NECK_GAP_MM: spine,
        np.inf: sites.bulky & sites.in_cavity,
        _FAR_MM: sites.bulky | styloid,
    }
    return np.select(list(limits.values()), list(limits), _THIN_FAR_MM)


def _with_loose(
    blocks: Blocks, parts: list[Estimate], sites: _Sites, owner: Indices, on_skin: Flags
) -> tuple[Indices, Flags]:
    """Judge each piece that is not yet skull as a whole. Ossicles lie close to the model, and a fragment is solid."""
    loose, doubtful = np.isin(owner, (UNKNOWN, OTHER)), np.zeros(len(blocks), bool)
    piece = _pieces(blocks, loose)
    size = np.bincount(piece)[piece]

    def mean(values: Floats) -> Floats:
        return np.bincount(piece, values[loose])[piece] / size

    gap, (x, _, z), apart = mean(blocks.gap), map(mean, sites.own.T), mean(owner == UNKNOWN) > 0.5
    # The spine and the hyoid lie under the skull.
    lowest = np.quantile(sites.own[owner == MANDIBLE, 2], 0.15) if (owner == MANDIBLE).any() else -90
    free = ~((mean(sites.in_neck) > 0.5) & (np.abs(x) < 27)) & ~((z < lowest) & (gap > 6)) & (mean(on_skin) < 0.3)
    large, inside = size * blocks.grid.voxel_volume > _LEAST_FRAGMENT_MM3, mean(sites.in_cavity) > 0.5
    solid = mean(sites.bulky) > np.where(large, 0.35, 0.5)
    fragment = free & solid & np.where(large, inside | (gap < 22), apart & (gap < 12))
    kept, upper = fragment | (apart & (gap < np.where(free, 4, 1.5))), mean(sites.part == CRANIUM) > 0.5
    if len(parts) > 1 and not parts[1].seen.all():  # a condyle that broke off lies nearest to the base
        missing, asked = cKDTree(parts[1].surface.points[~parts[1].seen]), fragment & large & ~inside & (gap > 3)
        distance = np.zeros(len(blocks))
        distance[np.flatnonzero(loose)[asked]] = missing.query(blocks.points[loose][asked])[0]
        upper &= ~(asked & (mean(distance) < 22))
    owner[loose] = np.where(kept, np.where(upper, CRANIUM, MANDIBLE), OTHER)
    doubtful[loose] = ~kept & free & solid & apart & (gap < _FAR_MM + 10)
    return owner, doubtful


def _pieces(blocks: Blocks, among: Flags) -> Indices:
    return ndimage.label(blocks.array(among))[0][blocks.index][among]


def _in_neck(blocks: Blocks, cranium: Estimate) -> Flags:
    """Under the foramen magnum, where the spine is."""
    marks, points = cranium.model.landmarks, cranium.surface.points
    basion, opisthion = (points[marks[name].vertex] for name in ("basion", "opisthion"))
    down = cranium.fit.pose.turn(unit(np.array([0, 0.1, -1.0])))
    arms = blocks.points - (0.7 * basion + 0.3 * opisthion)
    depth, sideways = arms @ down, arms @ cranium.fit.pose.rotation[:, 0]
    lengthwise = dot(arms, arms) - depth**2 - sideways**2
    return (depth > -4) & (sideways**2 + 2 * lengthwise < _NECK_RADIUS_MM**2)


def _surely_skull(blocks: Blocks, parts: list[Estimate], in_neck: Flags) -> Flags:
    """Inside the fitted surface. At a joint, or where the scan did not confirm that surface, well inside it."""
    confirmed = [part.seen for part in parts]
    if len(parts) > 1:
        for side, (own, other) in enumerate((parts, parts[::-1])):
            distance, _ = cKDTree(other.surface.points).query(own.surface.points, distance_upper_bound=_JOINT_MM)
            confirmed[side] = own.seen & np.isinf(distance)
    return blocks.gap < np.where(np.concatenate(confirmed)[blocks.vertex], 0.8, np.where(in_neck, -3.0, -1.5))


def _walked(solid: Solid, blocks: Blocks, seeds: Indices) -> Indices:
    """The owners, still unknown in pieces that touch no seed."""
    number, index = blocks.array(np.arange(1, len(blocks) + 1, dtype=np.int32)), np.column_stack(blocks.index)
    unknown = np.flatnonzero(seeds == UNKNOWN)
    steps = np.concatenate([np.eye(3, dtype=int), -np.eye(3, dtype=int)])
    beside = np.pad(number, 1)[tuple((index[unknown, None] + steps + 1).T)].T - 1
    row, way = np.nonzero(beside >= 0)
    other, place = beside[row, way], np.cumsum(seeds == UNKNOWN) - 1
    free = seeds[other] == UNKNOWN
    links = sparse.csr_array((np.ones(free.sum()), (row[free], place[other[free]])), (len(unknown),) * 2)
    count, piece = connected_components(links, directed=False)
    meets = np.zeros((count, OTHER + 1), bool)
    meets[piece[row[~free]], seeds[other[~free]]] = True
    owner = seeds.copy()
    owner[unknown] = meets.argmax(1)[piece]

    contested = (meets.sum(1) > 1)[piece]
    if contested.any():
        row, other, way, free = (values[contested[row]] for values in (row, other, way, free))
        depth = solid.depth_at((blocks.points[unknown[row]] + blocks.points[other]) / 2)
        ease = (depth.clip(0, 0.8) ** 2 + 0.003) / blocks.grid.spacing[way % 3] ** 2
        renumber, size = np.cumsum(contested) - 1, int(contested.sum())
        row = renumber[row]
        between = sparse.csc_array((ease[free], (row[free], renumber[place[other[free]]])), (size, size))
        pull = sparse.coo_array((ease[~free], (row[~free], seeds[other[~free]])), (size, OTHER + 1)).toarray()
        system = (sparse.diags_array(np.bincount(row, ease, size)) - between).tocsc()
        factor = splu(system, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        owner[unknown[contested]] = factor.solve(pull).argmax(1)
    return owner
