"""SkullReconstruct without its panel."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from cranioshape.errors import InputError
from cranioshape.head.design.settings import Design
from cranioshape.scene import Node, looking
from cranioshape.scene.choices import NodeChoice, TextChoice, ValueChoice, absolute, at_once
from cranioshape.scene.fingerprints import digest
from cranioshape.scene.inputs import Input
from cranioshape.scene.job_logic import JobLogic, Progress, Work
from cranioshape.scene.reconstruct import tasks, views
from cranioshape.scene.reconstruct.arrival import Arrival
from cranioshape.scene.reconstruct.export_logic import ExportLogic
from cranioshape.scene.reconstruct.marks import DEFECT, Marks
from cranioshape.scene.reconstruct.nodes import STATE, ResultNodes, is_result
from cranioshape.scene.reconstruct.request import request_of, state_of
from cranioshape.scene.reconstruct.shaping import Shaping
from cranioshape.scene.segment_nodes import SCAN, make_room_for, open_editor
from cranioshape.scene.segments import segments_of

_FOR_SHAPING = "scipy.sparse", "scipy.linalg", "scipy.special", "scipy.spatial", "cranioshape.head.prediction"


class ReconstructLogic(JobLogic[ResultNodes]):
    """Set the choices here and in `marks` and `shaping`, `update` the result, and have the `exporter` write it.

    `update` waits. A panel calls `start`, and then `poll` until it returns the result.
    """

    activity = _("reconstruction")
    source = NodeChoice()
    segment_id = TextChoice()
    landmarks = NodeChoice()
    next_landmark = TextChoice()
    drops = ValueChoice([])
    model_file = TextChoice()
    modality = TextChoice()
    beyond_scan = TextChoice("leave")
    fragment = ValueChoice(False)
    move_stumps = ValueChoice(True)
    with_maps = ValueChoice(False)
    earlier = NodeChoice()
    with_design = ValueChoice(False)
    design_settings = ValueChoice(asdict(Design()))
    skull = NodeChoice()
    view = TextChoice(views.VARIABILITY)
    # The scan on which the marks were made, which is None also once it is deleted.
    _marked_scan = NodeChoice()
    _had_scan = ValueChoice(False)

    def __init__(self) -> None:
        super().__init__()
        self.marks, self.shaping, self.exporter = Marks(self), Shaping(self), ExportLogic(self)

    def reconstruct(
        self,
        source: Node,
        *,
        segment_id: str | None = None,
        landmarks: Node | None = None,
        model: str | Path | None = None,
        modality: str | None = None,
        beyond_scan: str = "leave",
        fragment: bool = False,
        move_stumps: bool = True,
        progress: Progress | None = None,
    ) -> ResultNodes:
        """Reconstruct a volume, segmentation or model node afresh: without earlier marks, maps or a design.

        `segment_id` picks one segment instead of all the bone. `landmarks` is a point list, and `model` the file of a
        shape model. The other options are those of `cranioshape.reconstruct`.
        """
        self._require_idle()
        Input.of(source, segment_id)  # refuses a segment that is not there
        with at_once(self.getParameterNode()):
            self.choose_source(source)
            self._forget_patient()
            self.segment_id, self.landmarks, self.modality = segment_id or "", landmarks, modality or ""
            self.model_file = str(absolute(model)) if model else ""
            self.beyond_scan, self.fragment, self.move_stumps = beyond_scan, fragment, move_stumps
            self.with_maps = self.with_design = False
        return self.update(progress)

    def update(self, progress: Progress | None = None) -> ResultNodes:
        """Reconstruct as now chosen, in place of the shown result.

        Raises `cranioshape.InputError` if an input cannot be used, and `JobError` if the work fails.
        """
        self.start()
        return self.wait(progress)

    def start(self) -> None:
        source, (arguments, inputs), state = self.source, request_of(self), state_of(self)

        def prepare(folder: Path) -> Work[ResultNodes]:
            if self.shown and self.shown.source is not source:
                self.shown.hide()  # it may be another patient's, and so is neither replaced nor left on show
                self.skull = None
            arrival = Arrival(folder)
            return Work(
                tasks.reconstruction,
                arguments,
                lambda _answer: self._present(arrival, source, state),
                inputs.names,
                before=inputs.write(folder),
                after=arrival.read(),
                imports=_FOR_SHAPING,
            )

        self._launch(prepare)

    @property
    def shown(self) -> ResultNodes | None:
        """The last result. See `changes` for whether it is still that of the choices."""
        skull = self.skull
        return ResultNodes(skull) if skull and skull.GetPolyData() and skull.GetAttribute(STATE) else None

    def changes(self) -> list[str]:
        """What differs from when the shown result was made: keys of its `state`, and "edited" for its own nodes."""
        if not (result := self.shown):
            return []
        if result.source is not self.source:  # which spares reading the voxels of a node that was only just chosen
            return ["input"]
        then = result.state
        return [name for name, now in state_of(self).items() if now != then.get(name)] + ["edited"] * result.edited

    def choose_source(self, source: Node | None) -> None:
        """Landmarks, marks and the case label do not pass to another scan. Their nodes stay in the scene."""
        if source is self.source:
            return
        with at_once(self.getParameterNode()):
            # Segmentations share IDs such as Segment_1, so an old choice would pick an unrelated segment.
            self.segment_id, self.source = "", source
            if source:
                scan = source.GetNodeReference(SCAN) or source
                if self._had_scan and scan is not self._marked_scan:
                    self._forget_patient()
                self._marked_scan, self._had_scan = scan, True

    @property
    def chosen_segment(self) -> str | None:
        """The chosen segment's ID if it still exists, or None for all the bone."""
        return self.segment_id if self.segment_id in segments_of(self.source) else None

    @property
    def design(self) -> Design | None:
        """How the implants are to be designed, or None for not at all."""
        return Design(**self.design_settings) if self.with_design else None

    @design.setter
    def design(self, design: Design | None) -> None:
        with at_once(self.getParameterNode()):
            self.with_design = design is not None
            self.design_settings = asdict(design) if design else self.design_settings

    @property
    def defects(self) -> list[dict[str, Any]]:
        """The shown result's, the dropped ones too. Each says whether it is `kept` as now chosen."""
        report = self.shown.report if self.shown else {"defects": [], "dropped": []}
        entries = sorted(report["defects"] + report["dropped"], key=lambda entry: entry["number"])
        return [entry | {"kept": entry["point_lps_mm"] not in self.drops} for entry in entries]

    def keep(self, number: int, kept: bool = True) -> None:
        """Keep or drop one of the `defects` at the next update. It is remembered by its place, as numbers change."""
        if not (points := [entry["point_lps_mm"] for entry in self.defects if entry["number"] == number]):
            raise InputError(_("The shown result has no defect {number}.").format(number=number))
        self.drops = [point for point in self.drops if point not in points] + ([] if kept else points)

    def correct_implant(self) -> None:
        """Mark the implant's segment as the defect, and open it in Segment Editor."""
        if not self.shown or not (implant := self.shown.implant):
            raise InputError(_("There is no implant to correct. Reconstruct first."))
        for mark in self.marks.all:  # an earlier correction is part of this implant, and would undo any erasing
            if mark.kind == DEFECT and is_result(mark.node):
                self.marks.remove(mark)
        self.marks.add(DEFECT, implant, next(iter(segments_of(implant)), None))
        self.choose_view(views.IMPLANT)
        open_editor(implant)

    def choose_view(self, view: str) -> None:
        """Show one of the result's `views` in 3D."""
        if not (result := self.shown) or view not in result.views:
            offered = result.views if result else []
            raise InputError(_("The view must be one of {views}, not {view!r}.").format(views=offered, view=view))
        with at_once(self.getParameterNode()):
            self.view = view
            if view != views.LIVE:
                self.shaping.sample, self.shaping.mode_sd = 0, 0.0
            self.shaping.redraw()
            result.show(view)

    def _forget_patient(self) -> None:
        self.marks.clear()
        self.landmarks = self.earlier = self.shaping.points = None
        self.drops, self.exporter.case = [], ""
        self.design_settings |= {"direction": None}

    def _present(self, arrival: Arrival, source: Node, state: dict[str, str]) -> ResultNodes:
        earlier, scan = self.shown, source if source.IsA("vtkMRMLScalarVolumeNode") else source.GetNodeReference(SCAN)
        seen, seen_state = (earlier.views, earlier.state) if earlier else ([], {})
        # Each dropped defect has a new point, and a point that dropped none must not lie in wait for a later one.
        drops = sorted(entry["point_lps_mm"] for entry in arrival.report["dropped"])
        with at_once(self.getParameterNode()):
            if digest(sorted(self.drops)) == state["drops"]:
                self.drops = drops
            result = arrival.add(source, scan, state | {"drops": digest(drops)})
            self.skull = result.skull
            if earlier:
                earlier.discard([self.source, self.earlier, *(mark.node for mark in self.marks.all)])
            make_room_for(source)
            self.shaping.mode = 0
            self.choose_view(self._first_view(result, seen, state["design"] != seen_state.get("design")))
        if not earlier:  # an update leaves the views where the user has put them
            if scan is source:
                looking.show_in_slices(source)
            result.bring_into_view()
        return result

    def _first_view(self, result: ResultNodes, seen: list[str], redesigned: bool) -> str:
        """What was newly asked for, or else the view that is on show."""
        new = [view for view in views.MAPS if view not in seen]
        wanted = [*[views.DESIGNED] * redesigned, *new, *[self.view] * (self.view not in (views.LIVE, views.BONE))]
        return next(view for view in (*wanted, *result.views) if view in result.views)
