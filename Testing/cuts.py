"""Synthetic defects of the face and the jaw in real bone, placed by the model's labels and landmarks on it."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

import cranioshape
from cases import like
from cranioshape.geometry.surface import unit
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.head.segments import value_of


@dataclass
class Cut:
    """Masks of what is `left` and what was `taken`, and what a user would tell `reconstruct`."""

    left: sitk.Image
    taken: sitk.Image
    given: dict

    @classmethod
    def of(cls, whole, inside, **given):
        """`inside(points)` flags the voxels to take, of which the largest piece goes."""
        bone = sitk.GetArrayFromImage(whole) != 0
        index = np.argwhere(bone)
        index = index[inside(Grid.of(whole).to_world(index))]
        box, taken = tuple(map(slice, index.min(0), index.max(0) + 1)), np.zeros_like(bone)
        taken[tuple(index.T)] = True
        if not given:
            pieces = ndimage.label(taken[box], np.ones((3, 3, 3)))[0]
            taken[box] = pieces == 1 + np.bincount(pieces.ravel())[1:].argmax()
        return cls(like(whole, bone & ~taken), like(whole, taken), given)


def _labelled(segmented, *values):
    labels, grid = sitk.GetArrayViewFromImage(segmented.labels), Grid.of(segmented.labels)
    return lambda points: np.isin(labels[grid.nearest(points)], values)


def zygoma(whole, segmented, side):
    return Cut.of(whole, _labelled(segmented, value_of("zygomatic", side == "left")))


def midface(whole, segmented, side):
    """The zygoma and the maxilla of one side, above the ridge of the teeth."""
    bones = _labelled(segmented, *(value_of(bone, side == "left") for bone in ("zygomatic", "maxilla")))
    upright = segmented.frankfort
    floor = upright.apply(segmented.landmarks["acanthion"])[2]
    return Cut.of(whole, lambda points: bones(points) & (upright.apply(points)[:, 2] > floor))


def orbital_floor(whole, segmented, side):
    """An ellipse of 16 by 20 mm, from 4 mm behind the rim, and 10 mm deep. It is given as an outline."""
    upright, sign = segmented.frankfort, 1 if side == "left" else -1
    rim = upright.apply(segmented.landmarks[f"orbitale_{side}"])
    centre, axes = rim + np.array([-5 * sign, 14, 5]), np.array([[1, 0, -0.3 * sign], [0, 1, 0.3]])
    axes = np.array([*unit(axes), unit(np.cross(*axes))])
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    curve = centre + np.column_stack([8 * np.cos(angles), 10 * np.sin(angles)]) @ axes[:2]

    def inside(points):
        across, along, up = ((upright.apply(points) - centre) @ np.linalg.inv(axes)).T
        return (np.hypot(across / 8, along / 10) < 1) & (np.abs(up) < 5)

    return Cut.of(whole, inside, defects=cranioshape.Outline(upright.inverse().apply(curve)))


def jaw_planes(landmarks, kind, side):
    """Two planes that lie 40 mm apart along the middle of the bone. Their normals face each other. A "side" has one."""
    gonion, condyle, chin = (landmarks[name] for name in (f"gonion_{side}", f"condylion_{side}", "menton"))
    lateral = unit(gonion - (landmarks["gonion_left"] + landmarks["gonion_right"]) / 2)
    forward, up = unit(chin + 18 * lateral - gonion), unit(condyle - gonion)
    bend = gonion + 13 * forward + 13 * up
    if kind == "body":
        return (bend + 50 * forward, -forward), (bend + 10 * forward, forward)
    if kind == "side":
        return ((bend + 50 * forward, -forward),)
    return (bend + 22 * forward, -forward), (bend + 18 * up, -up)


def jaw_segment(whole, landmarks, kind, side):
    planes = jaw_planes(landmarks, kind, side)
    middle = (landmarks["gonion_left"] + landmarks["gonion_right"]) / 2
    lateral = landmarks[f"gonion_{side}"] - middle

    def inside(points):
        return np.all([(points - at) @ normal > 0 for at, normal in planes], axis=0) & ((points - middle) @ lateral > 0)

    return Cut.of(whole, inside)


def turned(mask, piece, degrees, shift, pivot, seed):
    """A mask with a `piece` of it turned about a random axis and shifted a random way; the piece alone; the motion."""
    rng = np.random.default_rng(seed)
    axis, way = unit(rng.normal(size=(2, 3)))
    rotation = Rotation.from_rotvec(np.radians(degrees) * axis).as_matrix()
    pose = cranioshape.Pose(rotation, pivot + shift * way - rotation @ pivot)
    back = sitk.AffineTransform(pose.inverse().rotation.ravel().tolist(), pose.inverse().translation.tolist())
    moved = sitk.Resample(piece * 255, back) > 127
    rest = mask & (piece == 0)
    return rest | moved, moved & (rest == 0), pose


def with_stump_turned(cut, landmarks, side, seed, degrees=10):
    """The stump with the condyle of that side swings about the middle of its cut face."""
    bone, grid = sitk.GetArrayFromImage(cut.left) != 0, Grid.of(cut.left)
    pieces = ndimage.label(bone)[0]
    index, gone = np.argwhere(bone), ndimage.binary_dilation(sitk.GetArrayViewFromImage(cut.taken))
    nearest = index[np.linalg.norm(grid.to_world(index) - landmarks[f"condylion_{side}"], axis=1).argmin()]
    stump = pieces == pieces[tuple(nearest)]
    pivot = grid.to_world(np.argwhere(stump & gone)).mean(0)
    return turned(cut.left, like(cut.left, stump), degrees, 0, pivot, seed)


def outer_table(whole, segmented):
    """The surface of a cranium that a scanner could see from outside, a little smoothed."""
    jaw = sitk.Cast(segmented.labels == value_of("mandible", True), sitk.sitkUInt8)
    cranium = ((segmented.labels != 0) & (jaw == 0)) & whole
    values, grid = sitk.GetArrayFromImage(cranium), Grid.of(cranium)
    field = Volume(values, grid).at_spacing(0.9)
    surface = field.isosurface(0.5)
    points, normals = surface.points, unit(surface.smooth(surface.normals, 2))
    seen = np.ones(len(points), bool)
    for reach in np.arange(1.8, 170, 0.9):
        ahead = points[seen] + reach * normals[seen]
        seen[seen] = ~(field.grid.holds(ahead) & (field.values[field.grid.nearest(ahead)] > 0.3))
    upright = segmented.frankfort
    height, centre = upright.apply(points)[:, 2], upright.inverse().apply([0, -5, 45])
    # The scan's own lower edge is no surface of the skull, and neither is what shows through the open base.
    seen &= ((points - centre) * normals).sum(1) > 0
    index = np.argwhere(values.any((1, 2)))
    slices = grid.to_index(points)[:, 0]
    seen &= (slices > index.min() + 3) & (slices < index.max() - 3 * (index.max() == len(values) - 1)) & (height > -45)
    return surface.part(surface.largest_patch(surface.smooth(seen * 1.0, 3) > 0.6))


def fragment(table, share, seed):
    """A round piece with a share of a surface's area, in a random pose, and that pose."""
    rng = np.random.default_rng(seed)
    order = np.argsort(np.linalg.norm(table.points - table.points[rng.integers(len(table.points))], axis=1))
    kept = np.zeros(len(order), bool)
    kept[order[np.cumsum(table.areas[order]) < share * table.area]] = True
    piece, pose = (
        table.part(table.largest_patch(kept)),
        cranioshape.Pose(Rotation.random(rng=rng).as_matrix(), rng.uniform(-200, 200, 3)),
    )
    return piece.moved_to(pose.apply(piece.points)), pose


def landmarks_near(piece, pose, landmarks, seed):
    """The four of the cranium's landmarks that lie nearest to a fragment, as a user might guess them: 3 mm off."""
    rng, names = np.random.default_rng(seed), list(cranioshape.load_model().part("cranium").landmarks)
    points = pose.apply([landmarks[name] for name in names])
    nearest = np.argsort(cKDTree(piece.points).query(points)[0])[:4]
    return {names[place]: points[place] + rng.normal(0, 3 / 3**0.5, 3) for place in nearest}


def skewed(image, slope):
    """Sheared, as by a plagiocephaly or a wrong gantry tilt: the left side lies further back."""
    shear = sitk.AffineTransform([1, 0, 0, -slope, 1, 0, 0, 0, 1], [0, 0, 0])
    shear.SetCenter(image.TransformIndexToPhysicalPoint([side // 2 for side in image.GetSize()]))
    return sitk.Resample(image, shear, sitk.sitkNearestNeighbor)
