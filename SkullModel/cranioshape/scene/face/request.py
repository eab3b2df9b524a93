"""FacePrediction's choices as a task of the worker, and as digests that tell later whether any has changed."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from slicer.i18n import tr as _

from cranioshape.errors import InputError
from cranioshape.scene import Node
from cranioshape.scene.face import tasks
from cranioshape.scene.face.nodes import refuse_own
from cranioshape.scene.fingerprints import digest, fingerprint_of
from cranioshape.scene.inputs import Input, Inputs
from cranioshape.scene.landmarks import placed_landmarks
from cranioshape.scene.reconstruct import wording
from cranioshape.scene.reconstruct.logic import ReconstructLogic
from cranioshape.scene.reconstruct.nodes import is_result
from cranioshape.scene.reconstruct.request import plan_of
from cranioshape.scene.segment_nodes import refuse_surface
from cranioshape.scene.segments import scan_tags

if TYPE_CHECKING:
    from cranioshape.scene.face.logic import FaceLogic


def request_of(logic: "FaceLogic") -> tuple[Callable[..., None], dict[str, Any], Inputs]:
    """A reconstruction is made again, since the scene does not keep its fit."""
    refuse_own(source := logic.source)
    refuse_surface(source)
    if source and is_result(source):
        plan, inputs = plan_of(_planner(source))
        return tasks.prediction_on, {"plan": plan}, inputs
    arguments = {"source": Input.of(source, logic.chosen_segment), **_options(logic)}
    return tasks.prediction, arguments, Inputs([arguments])


def state_of(logic: "FaceLogic") -> dict[str, str]:
    content = fingerprint_of(Input.of(logic.source, logic.chosen_segment))
    state = {"input": content, "options": digest([logic.predictor, logic.prior, _options(logic)])}
    return state | ({"result": "yes"} if logic.source and is_result(logic.source) else {})


def _options(logic: "FaceLogic") -> dict[str, Any]:
    landmarks = placed_landmarks(logic.landmarks) or None
    return {"tags": scan_tags(logic.source), "modality": logic.modality or None, "landmarks": landmarks}


def _planner(source: Node) -> ReconstructLogic:
    planner = ReconstructLogic()
    planner.moduleName = "SkullReconstruct"  # names the parameter node
    if not planner.shown or source not in planner.shown.nodes:
        name = source.GetName()
        raise InputError(_("{name} is not of the reconstruction on show. Choose that, or the scan.").format(name=name))
    if changes := planner.changes():
        raise InputError(_("In Skull Reconstruct: {why}").format(why=wording.out_of_date(changes)))
    return planner
