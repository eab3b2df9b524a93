"""Measurements of a segmentation against a truth, or against another one. They share no code with the product."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

import measures
from cases import like, voxel_centres
from scans import largest, values_of


def on_grid(mask, grid):
    return values_of(sitk.Resample(mask, grid, sitk.Transform(), sitk.sitkNearestNeighbor)) != 0


def true_skull(shared, name):
    """Colin27's label also marks vessels, which an opening and the largest piece take off."""
    if name == "mni152":
        return sitk.ReadImage(shared / "data/mr/mni152_nyhead_labels.nii.gz") == 4
    labels = sitk.ReadImage(shared / "data/mr/colin27_labels.nii.gz")
    return like(labels, largest(ndimage.binary_opening(values_of(labels) == 2)))


def vault_scores(shared, mask, truth):
    """Dice and the mean surface distance above the plane z = -0.15 y, on the truth's grid."""
    points = voxel_centres(truth)
    vault = points[..., 2] > -0.15 * points[..., 1]
    score = measures.load_tool(shared, "score").score
    return score(on_grid(mask, truth) & vault, (values_of(truth) != 0) & vault, truth.GetSpacing()[::-1])


def in_vault(result):
    """A test for points more than 30 mm over the Frankfort plane, which is above the orbits and the ears."""
    return lambda points: result.frankfort.apply(points)[:, 2] > 30


def apart(one, other, keep, count=8000):
    """The mean distance between two surfaces (points, triangles), both ways, at the points that pass `keep`."""
    pairs = (one, other), (other, one)
    return np.mean([measures.distance_to(to, measures.by_area(of, count, keep)).mean() for of, to in pairs])


def surface_of(result):
    return result.surface.points, result.surface.cells


def landmark_shifts(result, original, motion=lambda points: points):
    """Of the landmarks that both found on scanned bone, in mm. `motion` took the original's scan to the other."""
    seen = [
        {name for name, mark in r.report["landmarks"].items() if mark["source"] == "scan"} for r in (result, original)
    ]
    names = sorted(seen[0] & seen[1])
    moved = motion(np.array([original.landmarks[name] for name in names]))
    return np.linalg.norm([result.landmarks[name] for name in names] - moved, axis=1)


def share_covered(mask, region):
    """How much of a region, such as a defect, a mask takes up."""
    return on_grid(mask, region)[values_of(region) != 0].mean()


def share_closed(mask, bone, implant, centre):
    """Of the lines from the middle of a head through a defect that meet no true bone, those that meet a mask."""
    index = np.argwhere(sitk.GetArrayViewFromImage(implant))
    points = index[:: len(index) // 4000 + 1, ::-1] @ measures.index_to_world(implant) + implant.GetOrigin()
    outward = (points - centre) / np.linalg.norm(points - centre, axis=1, keepdims=True)
    lines = (points[:, None] + np.arange(-12, 12, 0.5)[:, None] * outward[:, None]).reshape(-1, 3)
    in_mask, in_bone = ((measures.value_at(image, lines) > 0).reshape(len(points), -1).any(1) for image in (mask, bone))
    return in_mask[~in_bone].mean()
