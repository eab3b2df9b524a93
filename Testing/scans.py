"""Synthetic scans made from real ones: CT from a mask, T1 and T2 from CT, cone-beam CT, metal, and ordinary flaws.

They share no code with the product or with the lines that its reader learned from.
"""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage, sparse
from scipy.spatial.transform import Rotation

from cases import like, voxel_centres

TITANIUM_HU = 8000


def values_of(image):
    return sitk.GetArrayFromImage(image)


def regridded(image, spacing, margin=0.0, turn=None, outside=0, interpolator=sitk.sitkLinear):
    """On a grid around the same box, whose axes may be turned by a rotation vector in degrees."""
    axes = np.reshape(image.GetDirection(), (3, 3))
    axes = axes if turn is None else Rotation.from_rotvec(turn, degrees=True).as_matrix() @ axes
    last = np.subtract(image.GetSize(), 1)
    corners = np.array([image.TransformIndexToPhysicalPoint((last * c).tolist()) for c in np.ndindex(2, 2, 2)]) @ axes
    spacing, low = np.broadcast_to(spacing, 3), corners.min(0) - margin
    size = ((corners.max(0) + margin - low) / spacing).astype(int) + 1
    grid = size.tolist(), sitk.Transform(), interpolator, (axes @ low).tolist(), spacing.tolist(), axes.ravel().tolist()
    return sitk.Resample(image, *grid, outside)


def thick_sliced(image, step=5.0, axis=2):
    """Averaged over slabs along an axis of the grid."""
    factors = [1, 1, 1]
    factors[axis] = round(step / image.GetSpacing()[axis])
    return sitk.BinShrink(sitk.Cast(image, sitk.sitkFloat32), factors)


def shading(image, seed, strength):
    """A smooth field whose logarithm changes by about twice the strength across a head."""
    rng, points = np.random.default_rng(seed), voxel_centres(image)
    points = (points - points.mean((0, 1, 2), dtype=float)).astype(np.float32) / 90
    way, spot = Rotation.random(2, random_state=rng).apply([1.0, 0, 0]).astype(np.float32)
    return np.exp(strength * (0.7 * points @ way + 0.8 * np.exp(-((points - 0.6 * spot) ** 2).sum(-1))))


def biased(image, seed, strength=0.5):
    return like(image, values_of(image) * shading(image, seed, strength))


def noisy(image, seed, share=0.07):
    """Rician noise, as a share of a bright value."""
    values, rng = values_of(image).astype(np.float32), np.random.default_rng(seed)
    real, imaginary = rng.standard_normal((2, *values.shape), np.float32) * share * np.quantile(values, 0.95)
    return like(image, np.hypot(values + real, imaginary))


def defaced(image, nasion):
    """Zero in front of a slanted plane through a point just behind the nasion, of an upright head."""
    return like(image, values_of(image) * ((voxel_centres(image) - nasion) @ [0, 0.85, 0.52] > 2))


def _distance(mask, image):
    """Signed, and negative inside."""
    found = sitk.SignedMaurerDistanceMap(like(image, mask), squaredDistance=False, useImageSpacing=True)
    return values_of(found) - min(image.GetSpacing()) / 2


def _waves(shape, rng, cell):
    """A smooth random field of about unit variance."""
    coarse = rng.standard_normal([int(size / cell) + 2 for size in shape], np.float32)
    field = sitk.Expand(sitk.GetImageFromArray(coarse), [cell] * 3)
    return 1.6 * values_of(field)[: shape[0], : shape[1], : shape[2]]


def largest(mask):
    pieces = ndimage.label(mask)[0]
    return pieces == np.bincount(pieces[mask]).argmax()


def cavity_of(bone, image):
    """The inside of a braincase, found by the largest ball that its holes stop, grown back to the bone."""
    room = _distance(bone, image)
    middle = np.argwhere(bone)[::50].mean(0).astype(int)
    near = room[tuple(slice(at - 25, at + 26) for at in middle)]
    markers = np.zeros(bone.shape, np.uint8)
    markers[[0, -2, -1]] = markers[:, [0, -2, -1]] = markers[:, :, [0, -2, -1]] = 2
    markers[tuple((middle - 25 + np.unravel_index(near.argmax(), near.shape)) // 2 * 2)] = 1
    half = np.s_[::2, ::2, ::2]
    images = (sitk.GetImageFromArray(np.ascontiguousarray(part[half])) for part in (-room, markers))
    basin = values_of(sitk.MorphologicalWatershedFromMarkers(*images, markWatershedLine=False)) == 1
    basin = basin.repeat(2, 0).repeat(2, 1).repeat(2, 2)[: bone.shape[0], : bone.shape[1], : bone.shape[2]]
    return largest((_distance(_distance(basin & ~bone, image) < -4, image) < 6) & ~bone)


def ct_around(complete, defective=None, seed=0, spacing=1.0, sunken=0.0):
    """A CT of a head with this bone, and its cranial cavity. Over a defect, the scalp may be `sunken` by some mm."""
    rng = np.random.default_rng(seed)
    whole, left = (
        regridded(sitk.Cast(mask != 0, sitk.sitkFloat32), spacing, 14) for mask in (complete, defective or complete)
    )
    bone, share = values_of(whole) > 0.5, values_of(left)
    cavity, gone = cavity_of(bone, whole), bone & (share < 0.5)
    over = _distance(_distance(_distance(bone | cavity, whole) < 13, whole) < -13, whole)
    over = np.minimum(over, _distance(bone | cavity, whole))
    if gone.any():
        dip = np.minimum(_distance(share > 0.5, whole) / 12, 1).clip(0) * (_distance(gone, whole) < 25 + sunken)
        over += dip * (4 + sunken)
        cavity = (cavity | gone) & (over < -1.5) & (share < 0.5)
    scalp = 6.5 + _waves(bone.shape, rng, round(30 / spacing))
    fat = (over > 0.3 * scalp) & (over < scalp - 1.5)
    soft = np.select([cavity, fat, over < scalp], [35, -100, 50], -1000).astype(np.float32)
    dense = np.where(_distance(share > 0.5, whole) > -2.0, 1350, 650)
    return like(whole, (soft + share.clip(0, 1) * (dense - soft)).astype(np.int16)), cavity


def mr_from(ct, cavity=None, seed=0, weighting="T1"):
    """An MR of the head in a CT with voxels of about 1 mm. The contrast, the CSF and the folds are drawn at random."""
    rng, hu = np.random.default_rng(seed), values_of(ct).astype(np.float32)
    bone = hu > 400
    if cavity is None:
        cavity = cavity_of(bone, ct) & (_distance(ndimage.binary_fill_holes(hu > -400), ct) < -4)
    grey, fluid, muscle, fat = {
        "T1": (rng.uniform(0.6, 0.8), rng.uniform(0.12, 0.3), rng.uniform(0.5, 0.7), rng.uniform(1.2, 1.9)),
        "T2": (1.35, 3.0, 0.5, 1.8),
    }[weighting]
    marrow = rng.uniform(0.15, 1.2) * np.exp(0.2 * _waves(hu.shape, rng, 8))
    depth, folds = -_distance(cavity, ct), np.abs(_waves(hu.shape, rng, 9))
    gap = 0.8 + rng.uniform(0.7, 2.5) * np.exp(0.45 * _waves(hu.shape, rng, 14))
    brain = np.select(
        [depth < 0.7, (depth < gap) | (folds < 0.1) & (depth < 16), (depth < gap + 3) | (folds < 0.45) & (depth < 20)],
        [0.45, fluid, grey],
        np.where(depth > 0.85 * depth.max(), fluid, 1.0),
    )
    soft = np.interp(hu, [-700, -250, -70, 10, 150, 650], [0, 0.7 * fat, fat, muscle, muscle, 0.04])
    soft = np.where(ndimage.minimum_filter(hu, 3) < -400, muscle * (hu / 1000 + 1).clip(0, 1), soft)
    values = np.where(cavity & (hu < 150), brain, soft)
    values = np.where(_distance(bone, ct) < -1.9, marrow, values).astype(np.float32)
    return noisy(biased(like(ct, 400 * ndimage.gaussian_filter(values, 0.5)), seed, 0.25), seed, 0.03)


def cone_beam(ct, centre, diameter=160.0, height=130.0, seed=0):
    """A cylinder of a CT in grey values of its own: shaded, cupped, hazy and noisy, and zero around the cylinder."""
    rng, points = np.random.default_rng(seed), voxel_centres(ct) - np.asarray(centre, np.float32)
    radius = np.hypot(points[..., 0], points[..., 1]) / (diameter / 2)
    seen = (radius < 1) & (np.abs(points[..., 2]) < height / 2)
    values = (values_of(ct).clip(-1000) + 1000) * shading(ct, seed, 0.15) * (0.88 + 0.2 * radius**2)
    values = 0.55 * (values + 150 + rng.normal(0, 35, values.shape))
    (box,) = ndimage.find_objects(seen.view(np.uint8))
    return like(ct, (values.clip(1) * seen).astype(np.uint16))[box[::-1]]


def with_mesh(ct, complete, implant, thickness=0.6, flange=8.0, seed=0):
    """A CT with a perforated titanium sheet on the outer table over a defect, its streaks, and the sheet's mask."""
    whole, hole = (values_of(sitk.Resample(mask != 0, ct, sitk.Transform(), sitk.sitkLinear, 0, sitk.sitkFloat32))
                   for mask in (complete, implant))  # fmt: skip
    over = ndimage.gaussian_filter(_distance((whole > 0.5) | cavity_of(whole > 0.5, ct), ct), 1.0)
    points, step = voxel_centres(ct), np.mean(ct.GetSpacing())
    share = ((thickness / 2 + step / 2 - np.abs(over - thickness / 2 - 0.2)) / step).clip(0, min(1, thickness / step))
    share *= (_distance(hole > 0.5, ct) < flange) * (np.sin(points * (2 * np.pi / 4.5)).sum(-1) < 1.1)
    return with_metal(ct, share, TITANIUM_HU, seed), like(ct, share > 0.25)


def with_metal(ct, share, hu, seed=0):
    """Put metal into these shares of the voxels, blur it as a scanner does, and clip at 12 bits."""
    rng, values = np.random.default_rng(seed), values_of(ct).astype(np.float32)
    added = (share * (hu - values)).astype(np.float32)
    values += ndimage.gaussian_filter(added, 0.7)
    slices = np.flatnonzero(share.any((1, 2)))
    values[slices] += _streaks(added[slices] / 1000 * 0.02, ct.GetSpacing()[0], rng) * 1000 / 0.02
    return like(ct, values.clip(-1024, 3071).astype(np.int16))


def _streaks(attenuation, pixel, rng, views=90):
    """The filtered back projection of what beam hardening and starved rays add to the sinograms of slices."""
    count, rows, columns = attenuation.shape
    y, x = np.indices((rows, columns), np.float32).reshape(2, -1, 1) - np.array([rows, columns])[:, None, None] / 2
    angles, bins = np.linspace(0, np.pi, views, endpoint=False), int(np.hypot(rows, columns)) + 2
    ray = np.rint(x * np.cos(angles) + y * np.sin(angles) + bins / 2).astype(np.int32) + bins * np.arange(views)
    back = sparse.csr_array((np.ones(ray.size, np.float32), ray.ravel(), np.arange(0, ray.size + 1, views)))
    back.resize(rows * columns, bins * views)
    paths = (back.T @ attenuation.reshape(count, -1).T * pixel).reshape(views, bins, count)
    errors = -0.2 * paths**2 / (1 + 0.3 * paths) + rng.normal(0, 0.25, paths.shape) * np.expm1(paths.clip(0, 2.5) / 2)
    ramp = np.fft.rfftfreq(2 * bins) * np.hanning(2 * bins + 1)[bins:]
    filtered = np.fft.irfft(np.fft.rfft(errors, 2 * bins, axis=1) * ramp[:, None], axis=1)[:, :bins] / pixel
    return (back @ filtered.reshape(-1, count).astype(np.float32)).T.reshape(attenuation.shape) * np.pi / views


def with_shunt_and_plate(ct, cavity):
    """A CT with a catheter that runs over the right of the vault and into the brain, a plate on the left, and masks."""
    bone, points = values_of(ct) > 250, voxel_centres(ct)
    over, arms = _distance(bone | cavity, ct), points - points[cavity].mean(0, dtype=float).astype(np.float32)
    x, y, z = np.moveaxis(arms, -1, 0)
    on_vault = (np.hypot(over - 1.3, x + 30) < 1.3) & (y > -20) & (z > 0)
    in_brain = (np.hypot(x + 30, y + 20) < 1.3) & (z > 10) & (over < 2)
    plate = (over > 0) & (over < 1.2) & (np.abs(y) < 12) & (np.abs(x - 35) < 2.5) & (z > 0)
    plate |= (np.hypot(np.abs(y) - 9, x - 35) < 1) & (over > -5) & (over < 1.2) & (z > 0)
    scan = with_metal(with_metal(ct, (on_vault | in_brain) * 1.0, 2200), plate * 1.0, TITANIUM_HU)
    return scan, like(ct, (on_vault | in_brain) & ~bone), like(ct, plate)


def limb(weighting, seed=0):
    """A thigh with its femur, in "CT" or "T1": a round body part of a head's size."""
    grid = sitk.Image(150, 150, 130, sitk.sitkFloat32)
    grid.SetSpacing([1.5] * 3)
    x, y, z = np.moveaxis(voxel_centres(grid) - 112, -1, 0)
    flesh, shaft = np.hypot(x, 0.9 * y) + 0.08 * z, np.hypot(x - 10, y) - 25 * np.exp(-((z / 35) ** 2))
    levels = {"CT": [-60, 1300, 50, -100, -1000], "T1": [650, 20, 280, 700, 0]}[weighting]
    values = np.select([shaft < 9, shaft < 15, flesh < 72, flesh < 84], levels[:-1], levels[-1])
    return like(grid, (values + np.random.default_rng(seed).normal(0, 12, values.shape)).astype(np.float32))


def as_t2(t1, labels):
    """Colin27's anatomy with the contrast of T2, from its labels: scalp, skull, CSF, grey, white and air."""
    classes = values_of(labels)
    values = np.choose(classes, [0, values_of(t1) * 0.7, values_of(t1) * 0.7, 250, 115, 85, 0])
    return noisy(like(t1, ndimage.gaussian_filter(values.astype(np.float32), 0.6)), 0, 0.03)


def brain_only(t1, labels):
    return like(t1, values_of(t1) * np.isin(values_of(labels), (3, 4, 5)))
