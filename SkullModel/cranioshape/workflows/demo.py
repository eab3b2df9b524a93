"""A whole reconstruction that needs no data."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from cranioshape.errors import InputError
from cranioshape.head.synthetic import SyntheticCase, sample_and_cut
from cranioshape.io.folder import write_together
from cranioshape.io.models import load_model
from cranioshape.io.volumes import write_volume
from cranioshape.progress import Progress
from cranioshape.workflows.reconstruct import reconstruct
from cranioshape.workflows.result import FILES, Reconstruction
from cranioshape.workflows.saving import REPORT, check_destination, earlier_report

SYNTHETIC = (
    "The input is synthetic: a skull sampled from the model and cut. It says nothing about accuracy on patients."
)
_INPUT, _TRUTH = "synthetic_skull.nrrd", "synthetic_true_implant.nrrd"


def synthetic_case(seed: int = 0) -> SyntheticCase:
    return sample_and_cut(load_model().part("cranium"), np.random.default_rng(seed))


def run_demo(folder: Path, progress: Progress | None = None) -> Reconstruction:
    """Reconstruct a synthetic skull, and save the result with the input and the bone that was cut out."""
    check_destination(folder, FILES)
    taken = any((folder / name).exists() for name in (REPORT, _INPUT, _TRUTH))
    if taken and not earlier_report(folder).get("synthetic"):
        raise InputError(f"{folder} holds files that the demo would replace. Choose another folder.")
    case = synthetic_case()
    result = reconstruct(case.defective, progress=progress)
    report = result.report | {"synthetic": True, "warnings": [SYNTHETIC, *result.report["warnings"]]}
    result = replace(result, report=report)
    result.save(folder)
    write_together(
        folder,
        {
            _INPUT: lambda path: write_volume(path, case.defective),
            _TRUTH: lambda path: write_volume(path, case.implant),
        },
    )
    return result
