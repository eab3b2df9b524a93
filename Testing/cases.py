"""Real skulls, changed as tests and benchmarks need them."""

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation


def reoriented(image, seed):
    """The same voxels under a header that turns and shifts them at random."""
    rng = np.random.default_rng(seed)
    turn, moved = Rotation.random(rng=rng).as_matrix(), sitk.Image(image)
    moved.SetDirection((turn @ np.reshape(image.GetDirection(), (3, 3))).ravel().tolist())
    moved.SetOrigin((turn @ image.GetOrigin() + rng.uniform(-200, 200, 3)).tolist())
    return moved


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
