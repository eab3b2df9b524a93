"""The choices as the worker's arguments, and as digests that tell later whether any has changed."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from slicer.i18n import tr as _

from cranioshape.errors import InputError
from cranioshape.head.segments import HARDWARE
from cranioshape.scene.fingerprints import digest, fingerprint_of
from cranioshape.scene.inputs import Input, Inputs
from cranioshape.scene.landmarks import placed_landmarks
from cranioshape.scene.reconstruct.marks import DEFECT, KINDS
from cranioshape.scene.reconstruct.nodes import refuse_result
from cranioshape.scene.segment_nodes import refuse_surface
from cranioshape.scene.segments import hardware_segments, scan_tags

if TYPE_CHECKING:
    from cranioshape.scene.reconstruct.logic import ReconstructLogic


def state_of(logic: "ReconstructLogic") -> dict[str, str]:
    """A digest for each group of choices. One that cannot be used has none."""

    def printed(region: Any) -> Any:
        return fingerprint_of(region) if isinstance(region, Input) else region

    groups: dict[str, Callable[[], Any]] = {
        "input": lambda: [printed(bone_of(logic)), scan_tags(logic.source)],
        "landmarks": lambda: placed_landmarks(logic.landmarks),
        "points": lambda: logic.shaping.positions,
        "marks": lambda: sorted(digest([mark.kind, printed(mark.region())]) for mark in logic.marks.all),
        "resection": logic.marks.resection,
        "drops": lambda: sorted(logic.drops),
        "options": lambda: _options(logic),
        "maps": lambda: logic.with_maps and [printed(_earlier(logic))],
        "design": lambda: logic.design and vars(logic.design),
    }
    state = dict.fromkeys(groups, "")
    for name, read in groups.items():
        with suppress(InputError):
            state[name] = digest(read())
    return state


def bone_of(logic: "ReconstructLogic") -> Input:
    """A segment that marks a defect is no bone, though it is visible. Hardware goes along, under its own label."""
    source = Input.of(logic.source, logic.chosen_segment)
    if not source.labels or logic.chosen_segment:
        return source
    gaps = {mark.segment_id for mark in logic.marks.all if mark.node is source.node and mark.kind == DEFECT}
    labels = {key: 1 for key in source.labels if key not in gaps}
    return Input(source.node, labels | dict.fromkeys(hardware_segments(source.node), HARDWARE.value))


def plan_of(logic: "ReconstructLogic") -> tuple[dict[str, Any], Inputs]:
    """The arguments of `tasks.reconstructed`, which are complete once the inputs are written."""
    refuse_surface(logic.source)
    refuse_result(logic.source)
    marks: dict[str, dict[str, Any]] = {kind: {} for kind in KINDS}
    plan = {
        "source": bone_of(logic),
        "tags": scan_tags(logic.source),
        "landmarks": placed_landmarks(logic.landmarks) + logic.shaping.placed or None,
        "marks": marks,
        "resection": logic.marks.resection(),
        "drop": logic.drops,
        **_options(logic),
    }
    for mark in logic.marks.all:
        name = mark.name
        while name in marks[mark.kind]:
            name = _("{name} again").format(name=name)
        marks[mark.kind][name] = mark.region()
    return plan, Inputs([plan, *marks.values()])


def request_of(logic: "ReconstructLogic") -> tuple[dict[str, Any], Inputs]:
    """As `plan_of`, for `tasks.reconstruction`."""
    arguments, inputs = plan_of(logic)
    arguments |= {"maps": logic.with_maps, "earlier": _earlier(logic), "design": logic.design}
    return arguments, inputs


def _options(logic: "ReconstructLogic") -> dict[str, Any]:
    return {
        "model": logic.model_file or None,
        "modality": logic.modality or None,
        "beyond_scan": logic.beyond_scan,
        "fragment": logic.fragment,
        "move_stumps": logic.move_stumps,
    }


def _earlier(logic: "ReconstructLogic") -> Input | None:
    return Input.of(logic.earlier) if logic.with_maps and logic.earlier else None
