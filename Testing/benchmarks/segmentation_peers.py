"""`cranioshape segment` as a whole process: its accuracy on the two labelled T1s beside its peers, its time and memory.

    pip install itk-elastix
    python Testing/benchmarks/segmentation_peers.py WORK_DIR

prints the tables of docs/benchmarks.md. Run it on an idle machine, with Linux.
"""

import argparse
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from reconstruction import SHARED, VALIDATION, print_table
from speed import measure, run, summarise

import scans
import segmentations as against
from cranioshape.geometry.volume import Volume
from cranioshape.head.mr.masks import find_masks

MR = SHARED / "data/mr"


def atlas_registration(folder):
    """The MNI head's skull, carried onto Colin27 by elastix's default affine and B-spline registration; and seconds."""
    import itk

    fixed, moving = (itk.imread(MR / f"{name}_T1.nii.gz", itk.F) for name in ("colin27", "mni152"))
    sitk.WriteImage(against.true_skull(SHARED, "mni152"), folder / "atlas.nrrd")
    parameters = itk.ParameterObject.New()
    for kind in ("affine", "bspline"):
        parameters.AddParameterMap(parameters.GetDefaultParameterMap(kind))
    method = itk.ElastixRegistrationMethod.New(fixed, moving, parameter_object=parameters)
    start = time.perf_counter()
    method.Update()
    seconds, found = time.perf_counter() - start, method.GetTransformParameterObject()
    found.SetParameter("FinalBSplineInterpolationOrder", "1")
    itk.imwrite(itk.transformix_filter(itk.imread(folder / "atlas.nrrd", itk.F), found), folder / "carried.nrrd")
    return seconds


def labelled(folder, elsewhere):
    rows = {}
    for name in ("colin27", "mni152"):
        seconds, _ = run("-m", "cranioshape", "segment", MR / f"{name}_T1.nii.gz", "-o", folder / name)
        rows[f"{name}: `segment`"] = name, folder / name / "skull.seg.nrrd", 0, seconds
        rows[f"{name}: rough mask"] = name, elsewhere.submit(rough_mask, name, folder).result(), 0, np.nan
        if name == "colin27":
            rows[f"{name}: elastix"] = (
                name,
                folder / "carried.nrrd",
                0.5,
                elsewhere.submit(atlas_registration, folder).result(),
            )
    print_table(lambda row: elsewhere.submit(scored, *row).result(), rows)


def rough_mask(name, folder):
    masks = find_masks(Volume.of(sitk.ReadImage(MR / f"{name}_T1.nii.gz")))
    sitk.WriteImage(Volume(masks.rough_skull, masks.image.grid).to_image(), file := folder / f"rough_{name}.nrrd")
    return file


def scored(name, file, threshold, seconds):
    scores = against.vault_scores(SHARED, sitk.ReadImage(file) > threshold, against.true_skull(SHARED, name))
    return {
        "Dice": f"{scores['dsc']:.3f}",
        "Mean distance, mm": f"{scores['msd']:.2f}",
        "s": f"{seconds:.1f}".replace("nan", ""),
    }


def enlarged(file, spacing, outside, work):
    if not (made := work / f"large_{file.name}").exists():
        image = sitk.ReadImage(file)
        middle = image[128:384, 100:356] if image.GetWidth() == 512 else image
        sitk.WriteImage(
            scans.regridded(middle, spacing, outside=outside), made, useCompression=True, compressionLevel=1
        )
    return made


def fine_cone_beam(file, work):
    if not (made := work / "large_cone_beam.nrrd").exists():
        scan = scans.cone_beam(sitk.ReadImage(file), [256, 205, 1578])
        sitk.WriteImage(scans.regridded(scan, 0.27), made, True, 1)
    return made


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    work, ct = parser.parse_args().work.resolve(), SHARED / "data/ct"
    work.mkdir(parents=True, exist_ok=True)
    # A child's peak memory starts at its parent's, so all that is large happens elsewhere.
    with ProcessPoolExecutor(1) as elsewhere, tempfile.TemporaryDirectory() as folder:
        labelled(Path(folder), elsewhere)
        large_ct = elsewhere.submit(enlarged, ct / "visible_human_female.nrrd", [0.5, 0.5, 0.4], -1024, work).result()
        large_mr = elsewhere.submit(enlarged, MR / "fnndsc_T1.nii.gz", 0.5, 0, work).result()
        cone_beam = elsewhere.submit(fine_cone_beam, ct / "visible_human_female.nrrd", work).result()
    inputs = {
        "`frontal_defect`, 5 runs": [ct / "frontal_defect.nrrd"] * 5,
        "`visible_human_female`, 3 runs": [ct / "visible_human_female.nrrd"] * 3,
        "The same, resampled to 511 x 511 x 583": [large_ct],
        "A synthetic cone beam, 586 x 586 x 475": [cone_beam],
        "5 masks": sorted(VALIDATION.glob("complete/*.nrrd"))[::4],
        "5 T1s": sorted(MR.glob("*_T1.nii.gz")),
        "`fnndsc`, resampled to 0.5 mm": [large_mr],
    }
    print_table(summarise, {kind: [measure(file, "segment") for file in files] for kind, files in inputs.items()})


if __name__ == "__main__":
    main()
