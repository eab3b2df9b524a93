"""The steps that rebuild the model, on a few real skulls."""

import numpy as np
import pytest
import SimpleITK as sitk

import cranioshape
from cases import dice
from cranioshape.head.reference import make_reference
from cranioshape.io.meshes import read_mesh
from cranioshape.io.models import save_model
from cranioshape.workflows import population, training


def test_a_model_learned_from_a_few_skulls_reconstructs_another(shared, tmp_path, monkeypatch):
    monkeypatch.setattr(population, "ROUNDS", ((3, 0, 1.0), (None, 3, 0.6)))
    monkeypatch.setattr(training, "FOLDS", 1)
    data = shared / "data"
    reference = make_reference({file.stem: read_mesh(file) for file in (data / "reference_bones/bones").glob("*.obj")})
    files = [*sorted((data / "skullfix/train/complete").iterdir())[1:8], data / "skullfix/train/partial/p000.nrrd"]
    subjects = population.register_population(reference, files, tmp_path / "cache")
    top = reference.surface.points[:, 2] > 20
    assert reference.surface.is_watertight
    assert subjects[0].seen[top].mean() > 0.97
    assert 0.6 < subjects[-1].seen[top].mean() < 0.95, "the defect of a partial skull is not learned as anatomy"

    monkeypatch.setattr(population, "register_subject", lambda *_: pytest.fail("a finished skull was registered again"))
    resumed = population.register_population(reference, files, tmp_path / "cache")
    assert np.array_equal(resumed[-1].points, subjects[-1].points)

    save_model(tmp_path / "model.npz", training.learn_model(reference, subjects, {"name": "few"}))
    result = cranioshape.reconstruct(data / "skullfix/validation/defective/003.nrrd", model=tmp_path / "model.npz")
    assert result.report["model"]["name"] == "few"
    assert dice(result.implant_mask, sitk.ReadImage(data / "skullfix/validation/implant/003.nrrd")) > 0.85
