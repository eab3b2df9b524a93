"""Builds from real scans: a hospital's mixed folder, and a few skulls on the bare atlas."""

import numpy as np
import pytest
import SimpleITK as sitk

import cranioshape
import damage
from cases import dice

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def hospital(shared, model, tmp_path_factory):
    data, folder = shared / "data", tmp_path_factory.mktemp("hospital")
    image = sitk.ReadImage(data / "skullfix/validation/complete/033.nrrd")
    harm = damage.Damage(image, cranioshape.fit(image, model=model).surface, model, np.random.default_rng(0))
    vault = {"frontal", "left parietal", "right parietal", "occipital"}
    for kind in ("spikes", "hole"):
        harm.add(kind, set(model.info["regions"]) - vault)
    sitk.WriteImage(harm.result, folder / "damaged.nrrd")
    names = [
        *("ct/visible_human_female.nrrd", "ct/gantry_tilt_dicom", "mr/mni152_T1.nii.gz"),
        *(f"skullfix/validation/{name}.nrrd" for name in ("complete/013", "defective/013", "defective/023")),
        *("mandibles/real_missing_side.nrrd", "mandibles/validation/0522c0226.nrrd"),
    ]
    build = cranioshape.build_model([folder / "damaged.nrrd", *(data / name for name in names)])
    cases = {name: next(case for case in build.report["cases"] if case["name"].endswith(name)) for name in names}
    return build, cases | {"damaged": next(c for c in build.report["cases"] if "damaged" in c["name"])}, harm


def test_each_kind_of_scan_gives_what_it_holds(hospital):
    _, cases, _ = hospital
    assert cases["ct/visible_human_female.nrrd"]["parts"] == ["cranium", "mandible"]
    assert cases["ct/gantry_tilt_dicom"]["parts"] == ["cranium"]
    assert cases["mandibles/validation/0522c0226.nrrd"]["parts"] == ["mandible"]
    assert cases["mandibles/real_missing_side.nrrd"]["repaired"]["left ramus"] == "missing bone"
    assert "MR" in cases["mr/mni152_T1.nii.gz"]["detail"]
    assert "same subject" in cases["skullfix/validation/defective/013.nrrd"]["detail"]
    assert cases["skullfix/validation/defective/023.nrrd"]["repaired"]["left parietal"] == "missing bone"


def test_synthetic_damage_is_found_in_its_regions(hospital):
    _, cases, harm = hospital
    assert len(harm.hit) >= 2
    assert set(harm.hit) <= set(cases["damaged"]["repaired"]) <= harm.touched


def test_the_model_is_a_whole_skull_on_its_references_terms(hospital, skull, shared):
    built = hospital[0].model
    assert (set(built.parts), built.landmarks, built.info["terms"]) == (
        set(skull.parts),
        skull.landmarks,
        skull.info["terms"],
    )
    assert "population" not in built.info
    with pytest.raises(cranioshape.InputError, match="without size"):
        cranioshape.reconstruct("any.nrrd", model=built.joint.whole(built.info | {"size": "removed"}))
    result = cranioshape.reconstruct(shared / "data/skullfix/validation/defective/003.nrrd", model=built)
    assert dice(result.implant_mask, sitk.ReadImage(shared / "data/skullfix/validation/implant/003.nrrd")) > 0.85


def test_the_atlas_and_skulls_of_which_none_is_whole_give_a_model_free_of_our_terms(shared):
    files = sorted((shared / "data/skullfix/train/partial").iterdir())[:3]
    build = cranioshape.build_model(files, reference=shared / "data/reference_bones/bones")
    model = build.model
    assert [case["outcome"] for case in build.report["cases"]] == ["repaired"] * 3
    assert "terms" not in model.info
    assert model.mean.is_watertight
    assert len(model.landmarks) >= 30
    wall, across = model.point_data["wall"], model.modes.design(np.arange(len(model.mean.points)), model.mean.normals)
    sds, never = np.sqrt((across**2).sum(1)), model.point_data["subjects"] == 0
    assert (wall & never).sum() > 100
    assert np.median(sds[wall & never]) > 0.6 * np.median(sds[wall & ~never])
