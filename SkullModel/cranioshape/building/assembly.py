"""One model from the trained parts, with its card and the cautions that go with it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from cranioshape.building.training import Trained
from cranioshape.head.craniometry import cranial_landmarks, mandibular_landmarks
from cranioshape.head.reference import Reference
from cranioshape.model.shape import Joint, ShapeModel
from cranioshape.workflows.saving import SOFTWARE

BUILT_WITH = f"Built with {SOFTWARE['name']}"
_FEW_SUBJECTS = 10
_COVERED = 0.88


def assemble(reference: ShapeModel, trained: Mapping[str, Trained], subjects: int, scale: bool) -> ShapeModel:
    """Of the reference's `info` only its labels and its terms are kept: the rest may speak of its own subjects."""
    parts = {name: each.model for name, each in trained.items()}
    counts = {region: count for model in parts.values() for region, count in model.info["regions"].items()}
    info: dict[str, Any] = {
        "name": f"{BUILT_WITH} {SOFTWARE['version']}",
        "subjects": subjects,
        "regions": dict.fromkeys(reference.info["regions"], 0) | counts,
        "size": "removed" if scale else "kept",
    }
    info |= {key: reference.info[key] for key in ("bones", "labels", "terms", "credits") if key in reference.info}
    if reference.info.get("atlas"):
        parts = {name: _with_own_landmarks(name, model) for name, model in parts.items()}
        info["labels"] = "Landmarks and the regions on the mesh are model-labelled."
    if reference.joint is not None and "cranium" in parts:
        if "mandible" not in parts and (borrowed := reference.joint.mandible).rank:
            data = {name: values for name, values in borrowed.point_data.items() if name != "twin"}
            parts["mandible"] = replace(
                borrowed, point_data=data | {"subjects": np.zeros(len(data["region"]), np.int32)}
            )
        if "mandible" in parts:
            return Joint(parts["cranium"], parts["mandible"], reference.joint.hinge).whole(info)
    return replace(*parts.values(), info=info)


def _with_own_landmarks(part: str, model: ShapeModel) -> ShapeModel:
    """An atlas is one person, so the definitions are applied again on the mean."""
    residual = model.require_residual()
    mean = Reference(model.mean, residual.twin, residual.sheet, model.point_data["bone"])
    return replace(model, landmarks=(cranial_landmarks if part == "cranium" else mandibular_landmarks)(mean))


def cautions(model: ShapeModel, trained: Mapping[str, Trained]) -> list[str]:
    counts = list(model.info["regions"].items())
    present = dict(counts[label] for label in np.unique(model.point_data["region"]))
    warnings = []
    if unseen := ", ".join(name for name, count in present.items() if not count):
        warnings.append(f"No case shows these regions, so they follow the reference: {unseen}.")
    if rare := ", ".join(name for name, count in present.items() if 0 < count < _FEW_SUBJECTS):
        rare = "all" if max(present.values()) < _FEW_SUBJECTS else rare
        warnings.append(
            f"Fewer than {_FEW_SUBJECTS} cases show these regions, so the model knows little of them: {rare}."
        )
    for part, each in trained.items():
        if (share := each.quality["coverage"]) < _COVERED:
            warnings.append(f"The {part}'s 95 % band holds only {share:.1%} of hidden bone. It needs more cases.")
    if "terms" in model.info:
        warnings.append(f"The model derives from its reference, whose terms it keeps: {model.info['terms']}")
    return warnings
