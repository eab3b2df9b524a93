"""Writing shapes of a model into a folder."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from cranioshape.arrays import Floats
from cranioshape.errors import InputError
from cranioshape.io.meshes import write_mesh
from cranioshape.io.models import load_model
from cranioshape.progress import Progress, silent
from cranioshape.workflows.inputs import files_among
from cranioshape.workflows.saving import SOFTWARE, earlier_report, save_result

_SAMPLE = re.compile(r"sample-\d+\.\w+")


def write_samples(
    folder: Path,
    source: Path | None = None,
    *,
    part: str | None = None,
    count: int = 1,
    seed: int = 0,
    mode: int | None = None,
    deviations: Sequence[float] = (),
    coefficients: Sequence[float] | None = None,
    ending: str = "vtp",
    progress: Progress = silent,
) -> list[str]:
    """Write the shape at `coefficients`; or those at `deviations` along a `mode`, counted from 1; or random ones.

    Returns the names of the meshes. The folder's report has each one's coefficients.
    """
    model = load_model(source).part(part)
    settings: dict[str, int] = {}
    if coefficients is not None:
        rows = [model.modes.padded(coefficients)]
    elif mode is not None:
        if not 1 <= mode <= model.rank:
            raise InputError(f"The model has no mode {mode}. Choose one from 1 to {model.rank}.")
        rows, settings = [model.modes.padded([0] * (mode - 1) + [sd]) for sd in deviations], {"mode": mode}
    else:
        if count < 1 or seed < 0:
            raise InputError(f"The count is {count} and the seed {seed}. Give a count from 1, and a seed from 0.")
        rows, settings = list(np.random.default_rng(seed).standard_normal((count, model.rank))), {"seed": seed}
    samples = {f"sample-{number:03}.{ending}": row for number, row in enumerate(rows, 1)}

    def write(number: int, row: Floats, path: Path) -> None:
        progress(number / len(rows), "Writing the shapes")
        write_mesh(path, model.instance(row))

    earlier = dict.fromkeys(filter(_SAMPLE.fullmatch, earlier_report(folder).get("files", ())))
    writers = {name: partial(write, number, row) for number, (name, row) in enumerate(samples.items())}
    report = {
        "synthetic": True,
        "coefficients": {name: row.tolist() for name, row in samples.items()},
        "model": model.info,
        "settings": settings,
        "software": SOFTWARE,
    }
    save_result(folder, {**earlier, **writers}, report, files_among(source))
    return list(samples)
