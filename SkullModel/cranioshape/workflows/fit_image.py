"""Fitting a deformation model, so that what is drawn on its reference carries over to a new image."""

import os

from cranioshape.fitting.deformations import fit_deformations
from cranioshape.fitting.matching import Loss
from cranioshape.fitting.registration import Freedom
from cranioshape.io.models import load_deformation_model
from cranioshape.model.deformation import DeformationModel
from cranioshape.workflows.fit import bandwidth_for
from cranioshape.workflows.inputs import File, Source, files_among
from cranioshape.workflows.pairing import LandmarkSets, paired
from cranioshape.workflows.register import Registration, check_deformations, check_options, make_pair, report_on
from cranioshape.workflows.things import Thing


def fit_image(
    reference: Source,
    target: Source,
    model: File | DeformationModel,
    *,
    landmarks: LandmarkSets | None = None,
    landmark_sd: float | None = None,
    local: bool | float = False,
    pose: Freedom = "rigid",
    loss: Loss = "geman-mcclure",
) -> Registration:
    """Register the `reference` on which a model's fields lie to a target, within the model (thesis 5.1.2).

    The arguments are those of `register` and `fit`. The report also has the global fit's `coefficients`.
    """
    check_options(pose, loss)
    source, fixed = Thing.load(reference, "reference"), Thing.load(target, "target")
    pair = make_pair(source, fixed, pose, loss, 0.0, None)
    file, model = model, load_deformation_model(model) if isinstance(model, str | os.PathLike) else model
    check_deformations(model, pair)
    pairs, warnings = paired(landmarks, source.dimension, pair.size, landmark_sd)
    bandwidth = bandwidth_for(local, pair.size, 2)
    warp, coefficients, start = fit_deformations(model, pair, pairs, pose, bandwidth)
    settings = {"pose": pose, "loss": loss, "local_bandwidth_mm": bandwidth}
    report = report_on(pair, warp, start, pairs, warnings, settings) | {"coefficients": coefficients.tolist()}
    return Registration(warp, report, source, fixed, files_among(reference, target, file, *(landmarks or ())))
