"""Telling cranium, mandible and all else apart, where the scan shows them as one bone.

What the model is sure of becomes a seed. The rest goes to the seeds that a random walk through the bone reaches
soonest (Grady 2006), so the borders fall where the bone is narrowest and faintest: in joints, and between teeth.
"""

import numpy as np
from scipy import sparse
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

UNKNOWN, CRANIUM, MANDIBLE, OTHER = range(4)
_JOINT_MM = 5.0
_NECK_RADIUS_MM, _NECK_GAP_MM, _JOINT_GAP_MM = 48.0, 4.5, 3.0
_STREAK_GAP_MM, _THIN_FAR_MM, _FAR_MM = 3.0, 12.0, 30.0


def partition(solid: Solid, blocks: Blocks, parts: list[Estimate], on_skin: Flags) -> Indices:
    """Each block's owner. `on_skin` are those that have the open air close by."""
    bulky = grown(shrunk(blocks.full, 1), 3)[blocks.index]
    part = np.where(blocks.vertex < len(parts[0].seen), CRANIUM, MANDIBLE)
    in_neck = _in_neck(blocks, parts[0]) & (part == CRANIUM)
    owner = np.where(_surely_skull(blocks, parts, in_neck), part, UNKNOWN)
    styloid = np.concatenate([each.model.point_data["bone"] == BONES.index("temporal") for each in parts])[
        blocks.vertex
    ]
    at_joint = ~np.concatenate([each.seen for each in parts])[blocks.vertex]
    far = np.where(
        in_neck & ~(styloid & ~bulky),
        np.where(at_joint, _JOINT_GAP_MM, _NECK_GAP_MM),
        np.where(bulky | styloid, _FAR_MM, _THIN_FAR_MM),
    )
    own = parts[0].fit.pose.inverse().apply(blocks.points)
    far[~bulky & among_teeth(own, parts[0].fit.shape, parts[0].model.point_data["bone"])] = _STREAK_GAP_MM
    owner[blocks.gap > far] = OTHER

    owner, piece = _walked(solid, blocks, owner)
    loose = np.flatnonzero(owner == UNKNOWN)
    size = np.bincount(piece[loose]).clip(1)

    def mean(values: Floats) -> Floats:
        return (np.bincount(piece[loose], values[loose]) / size)[piece[loose]]

    # Ossicles and the walls of sinuses lie close to the model. A tooth or a displaced fragment is at least solid.
    reach = np.where(mean(bulky) > 0.5, np.where(mean(part == CRANIUM) > 0.5, 15.0, 6.0), 4.0)
    kept = (mean(blocks.gap) < np.where(mean(in_neck) > 0.5, 1.5, reach)) & (
        (mean(on_skin) < 0.3) | (mean(blocks.gap) < 2)
    )
    owner[loose] = np.where(kept, np.where(mean(part == CRANIUM) > 0.5, CRANIUM, MANDIBLE), OTHER)
    return owner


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


def _walked(solid: Solid, blocks: Blocks, seeds: Indices) -> tuple[Indices, Indices]:
    """The owners, still unknown in pieces that touch no seed; and each unknown block's piece."""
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
    owner, pieces = seeds.copy(), np.zeros(len(seeds), int)
    owner[unknown], pieces[unknown] = meets.argmax(1)[piece], piece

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
    return owner, pieces
