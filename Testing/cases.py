"""Skulls and simple shapes, changed as tests and benchmarks need them."""

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from cranioshape.geometry.volume import Grid, Volume


def moved(image, turn, shift):
    """The same voxels, of a patient who lay turned by a rotation matrix and shifted; and that motion of points."""
    copy = sitk.Image(image)
    copy.SetDirection((turn @ np.reshape(image.GetDirection(), (3, 3))).ravel().tolist())
    copy.SetOrigin((turn @ image.GetOrigin() + shift).tolist())
    return copy, lambda points: points @ turn.T + shift


def reoriented(image, seed):
    """The same voxels under a header that turns and shifts them at random."""
    rng = np.random.default_rng(seed)
    return moved(image, Rotation.random(random_state=rng).as_matrix(), rng.uniform(-200, 200, 3))[0]


def resampled_upright(image, spacing=0.7):
    """New voxels on an upright, padded grid, so that the end of the scan becomes a flat cut inside the volume."""
    size = image.GetSize()
    corners = np.array(
        [image.TransformIndexToPhysicalPoint(np.multiply(c, size).tolist()) for c in np.ndindex(2, 2, 2)]
    )
    shape = np.ceil(np.ptp(corners, axis=0) / spacing).astype(int).tolist()
    grid = {"size": shape, "outputOrigin": corners.min(0).tolist(), "outputSpacing": [spacing] * 3}
    return sitk.Resample(
        image, interpolator=sitk.sitkNearestNeighbor, outputDirection=np.eye(3).ravel().tolist(), **grid
    )


def scaled(image, factors):
    changed = sitk.Image(image)
    changed.SetSpacing(np.multiply(image.GetSpacing(), factors).tolist())
    return changed


def dice(a, b):
    """Of two images, on the second one's grid."""
    a, b = (
        sitk.GetArrayFromImage(sitk.Resample(i != 0, b, sitk.Transform(), sitk.sitkNearestNeighbor)) for i in (a, b)
    )
    return 2 * np.count_nonzero(a & b) / (np.count_nonzero(a) + np.count_nonzero(b))


def voxel_centres(image):
    """LPS positions, (z, y, x, 3)."""
    source = sitk.PhysicalPointSource(
        sitk.sitkVectorFloat32, image.GetSize(), image.GetOrigin(), image.GetSpacing(), image.GetDirection()
    )
    return sitk.GetArrayFromImage(source)


def like(image, values):
    made = sitk.GetImageFromArray(values.view(np.uint8) if values.dtype == bool else values)
    made.CopyInformation(image)
    return made


def ball(radius, spacing=1.0):
    """A smooth field that is positive within a radius of the origin."""
    grid = Grid.around(np.array([[-radius] * 3, [radius] * 3]), spacing, 4 * spacing)
    points = grid.to_world(np.moveaxis(np.indices(grid.shape), 0, -1))
    return Volume((radius + 1e-3 - np.linalg.norm(points, axis=-1)).astype(np.float32), grid)
