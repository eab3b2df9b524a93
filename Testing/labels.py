"""Small random label maps that describe their segments."""

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from cranioshape.io.segmentations import describe_segments

TAGS = {"CranioShape.Source": "mr", "Note": "é: 1"}
OBLIQUE = Rotation.from_euler("xyz", (20, -35, 70), degrees=True).as_matrix()
DIRECTIONS = {
    "upright": np.eye(3),
    "oblique": OBLIQUE,
    "left-handed": np.diag([-1.0, 1, 1]),
    "oblique left-handed": OBLIQUE * [1, -1, 1],
}


def labels_of(segments, direction=OBLIQUE):
    values = np.random.default_rng(0).choice([0, *(segment.value for segment in segments)], (7, 8, 9))
    image = sitk.GetImageFromArray(np.pad(values, ((1, 2), (3, 1), (2, 4))).astype(np.uint8))
    image.SetOrigin((12.5, -80.25, 33))
    image.SetSpacing((0.43, 0.9, 1.7))
    image.SetDirection(direction.ravel().tolist())
    describe_segments(image, segments, TAGS)
    return image
