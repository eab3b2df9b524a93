import numpy as np
import pytest
import SimpleITK as sitk

import dicom_files


def test_a_dicom_folder_of_mr_is_read_unless_a_ct_is_asked_for(run, tmp_path):
    dicom_files.write(tmp_path / "scan", dicom_files.mr_slices(np.arange(0, 75, 1.5)))
    code, _, as_mr = run("segment", tmp_path / "scan", "-o", tmp_path / "out")
    assert (code, "MR of the head" in as_mr) == (2, True)
    code, _, as_ct = run("segment", tmp_path / "scan", "-o", tmp_path / "out", "--modality", "CT")
    assert (code, "no CT volume" in as_ct) == (2, True)
    assert not (tmp_path / "out").exists()


def test_a_scan_in_the_wrong_unit_is_refused_before_it_is_resampled(run, tmp_path):
    image = sitk.GetImageFromArray(np.random.default_rng(0).random((40, 40, 40)))
    image.SetSpacing([1000.0] * 3)
    sitk.WriteImage(image, tmp_path / "microns.nrrd")
    code, _, error = run("segment", tmp_path / "microns.nrrd", "-o", tmp_path / "out", "--modality", "mr")
    assert (code, "--units um" in error, error.count("\n")) == (2, True, 1)


@pytest.mark.slow
def test_a_doubtful_result_is_written_and_exits_with_3(run, synthetic, tmp_path):
    small = sitk.Image(synthetic.defective)
    small.SetSpacing([0.78 * size for size in small.GetSpacing()])
    sitk.WriteImage(small, tmp_path / "child.nrrd")
    code, output, _ = run("segment", tmp_path / "child.nrrd", "-o", tmp_path / "out")
    assert code == 3
    assert "Reason: The skull is smaller" in output
    assert (tmp_path / "out/skull.seg.nrrd").exists()
