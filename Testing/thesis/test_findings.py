"""What the thesis finds, CranioShape finds too."""

from itertools import pairwise

import pytest
from matplotlib.figure import Figure

from thesis import heads, models, warps


@pytest.fixture
def found(shared):
    def run(experiment):
        result = experiment(shared / "data")
        if result.draw:
            result.draw(figure := Figure())
            assert len(figure.axes) > 1
        return result.findings

    return run


def test_conditioning_on_landmarks_shrinks_the_spectrum(found):
    f = found(models.conditioning)
    assert f["first eigenvalue, posterior"] < f["first eigenvalue, prior"] / 3
    assert f["largest ratio of the first ten"] < 0.8
    assert f["variability at the tips, posterior"] < 0.2 < 5 < f["variability at the tips, prior"]


@pytest.mark.slow
def test_curvature_puts_corners_on_corners(found):
    f = found(warps.corners)
    assert max(f["outline, distance alone"], f["outline, with curvature"]) < 0.1
    assert f["corners, with curvature"] < 0.5 < 2 < f["corners, distance alone"]


@pytest.mark.slow
def test_different_kernels_give_one_shape_by_different_warps(found):
    f = found(warps.kernels)
    assert max(f["shapes differ by at most"], f["target missed by at most"]) < 0.2
    assert f["warps differ by at least"] > 2


def test_a_multiscale_warp_splits_into_its_levels(found):
    f = found(warps.levels)
    assert f["sum differs from the warp by"] < 0.02
    assert all(after < 0.7 * before for before, after in pairwise(f[f"target missed by, {n} levels"] for n in range(4)))


def test_a_warp_and_its_inverse_cancel(found):
    f = found(warps.inversion)
    assert f["largest displacement"] > 30
    assert max(f["largest residual"], f["largest residual, SimpleITK transform"]) < 0.3


@pytest.mark.slow
def test_a_learned_kernel_survives_a_missing_finger(found):
    f = found(warps.statistical_prior)
    assert max(f["lost finger, learned"], f["lost finger, both"]) < f["lost finger, generic"] / 3
    assert f["rest, both"] < 0.8 * f["rest, learned"]


@pytest.mark.slow
def test_the_robust_loss_survives_a_missing_finger(found):
    f = found(models.robust_loss)
    assert f["whole hand, geman-mcclure"] < f["whole hand, squared"] / 2
    assert f["lost finger, geman-mcclure"] < f["lost finger, squared"] / 2


@pytest.mark.slow
def test_labels_transfer(found):
    f = found(models.label_transfer)
    assert f["lowest Dice, unmoved"] + 0.05 < f["lowest Dice, global"] < 0.88 < f["lowest Dice, local"]


@pytest.mark.slow
def test_local_beats_global_fitting(found):
    f = found(models.local_fitting)
    assert f["local"] < f["global"] / 2
    assert f["largest ratio"] < 0.8


@pytest.mark.slow
def test_the_bandwidth_trades_detail_for_noise(found):
    f = found(models.bandwidth)
    for narrow, wide in pairwise((20, 100, 1000)):
        assert f[f"sound outline missed by, {narrow}"] < f[f"sound outline missed by, {wide}"]
        assert f[f"bumps missed by, {narrow}"] < f[f"bumps missed by, {wide}"]
    assert f["bumps missed by, 20"] < 2 < 3 < f["bumps missed by, 100"]


@pytest.mark.slow
def test_two_t1s_register_with_landmarks(found):
    f = found(heads.two_t1s)
    assert f["folded voxels"] == 0
    assert f["correlation in the brain, registered"] > f["correlation in the brain, rigid"] + 0.2
    assert f["given landmarks, registered"] < 3
    assert f["withheld landmarks, registered"] < f["withheld landmarks, rigid"] / 2


@pytest.mark.slow
def test_a_removed_nose_is_completed_and_its_modes_leave_the_face_alone(found):
    f = found(heads.nose)
    assert f["share of the nose found missing"] > 0.95
    assert f["synthetic nose, completed"] < 0.6 * f["synthetic nose, mean face"]
    assert f["foreign nose, completed"] < 1.2
    assert f["main mode at the nose"] > 5 * f["main mode around it"]
