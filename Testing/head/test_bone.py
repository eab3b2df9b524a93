import numpy as np
import pytest
import SimpleITK as sitk

from cases import ball, like
from cranioshape import InputError, Surface
from cranioshape.geometry.volume import Volume
from cranioshape.geometry.voxelize import voxelize
from cranioshape.head.bone import bone_from_image
from cranioshape.head.meshes import bone_from

FIELD = ball(40)
SHELL = (FIELD.values > 0) & (FIELD.values < 6)
IMAGE = Volume(SHELL, FIELD.grid).to_image()


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (SHELL, "mask"),
        (SHELL * np.uint8(255), "mask"),
        (SHELL.astype(np.int32), "mask"),
        (np.where(SHELL, 1, np.nan).astype(np.float32), "mask"),
        (SHELL * np.arange(1, 90, dtype=np.uint16)[:, None, None] * 10, "mask"),
        (np.select([SHELL, FIELD.values > 0], [900, 30], -1000).astype(np.int16), "ct"),
        (np.select([SHELL, FIELD.values > -3], [900, 30], -3024.0), "ct"),
    ],
)
def test_each_way_to_store_bone_gives_the_same_voxels(values, kind):
    bone = bone_from_image(like(IMAGE, values))
    assert bone.kind == kind
    assert np.array_equal(voxelize(bone.surface, FIELD.grid), SHELL)


def test_a_sinus_is_not_open_surface_but_the_inside_of_the_braincase_is():
    points = FIELD.grid.to_world(np.moveaxis(np.indices(SHELL.shape), 0, -1))
    to_sinus = np.linalg.norm(points - [0, 0, 28], axis=-1)
    target = bone_from_image(like(IMAGE, (SHELL | (to_sinus < 11)) & (to_sinus > 7))).target
    assert np.linalg.norm(target.points - [0, 0, 28], axis=1).min() > 9
    assert np.mean(np.abs(np.linalg.norm(target.points, axis=1) - 34) < 1) > 0.3


@pytest.mark.parametrize(
    ("image", "words"),
    [
        (sitk.Image(40, 40, 40, sitk.sitkUInt8), "empty"),
        (sitk.Image(40, 40, 40, sitk.sitkInt16) - 1000, "no voxel is above 250 HU"),
        (sitk.Image(40, 40, sitk.sitkUInt8), "not a 3D volume"),
        (sitk.Image([40, 40, 40], sitk.sitkVectorUInt8, 3), "one value per voxel"),
        (like(IMAGE, np.random.default_rng(0).integers(0, 900, SHELL.shape, np.int16)), "neither a CT nor a mask"),
        (like(IMAGE, FIELD.values > 35), "too little bone"),
    ],
)
def test_other_images_are_refused_by_name(image, words):
    with pytest.raises(InputError, match=words):
        bone_from_image(image)


def test_meshes_in_metres_or_with_nothing_inside_are_refused_by_name():
    sphere = FIELD.isosurface(0)
    with pytest.raises(InputError, match=r"0\.08 mm across"):
        bone_from(sphere.moved_to(sphere.points / 1000))
    with pytest.raises(InputError, match="encloses nothing"):
        bone_from(Surface(np.eye(3) * 100, np.array([[0, 1, 2]])))
    with pytest.raises(InputError, match="damaged"):
        bone_from(Surface(sphere.points, np.random.default_rng(0).integers(len(sphere.points), size=(50_000, 3))))
