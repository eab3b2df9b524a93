"""FacePrediction without its panel."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from cranioshape.errors import InputError
from cranioshape.io.conventions import RAS_TO_LPS
from cranioshape.scene import Node, looking
from cranioshape.scene.attachments import hold
from cranioshape.scene.choices import NodeChoice, TextChoice, ValueChoice, absolute, at_once, whole_path
from cranioshape.scene.face import tasks
from cranioshape.scene.face.jobs import DownloadLogic, ExportLogic, TrainLogic
from cranioshape.scene.face.known import Known
from cranioshape.scene.face.nodes import GALLERY, SKIN, VIEWS, FaceNodes, is_face
from cranioshape.scene.face.request import request_of, state_of
from cranioshape.scene.job_logic import JobLogic, Progress, Work
from cranioshape.scene.segment_nodes import make_room_for
from cranioshape.scene.segments import segments_of

if TYPE_CHECKING:
    from cranioshape.workflows.face_result import Face

_FOR_CONTROLS = (
    "scipy.sparse",
    "scipy.linalg",
    "scipy.special",
    "scipy.spatial",
    "scipy.ndimage",
    "cranioshape.io.meshes",
    "cranioshape.workflows.face_result",
)


class FaceLogic(JobLogic[FaceNodes]):
    """`predict` a face, set what is `known`, and have the `exporter` write it. The `trainer` makes a predictor."""

    activity = _("face prediction")
    source = NodeChoice()
    segment_id = TextChoice()
    predictor = TextChoice()
    prior = TextChoice()
    modality = TextChoice()
    landmarks = NodeChoice()
    skin = NodeChoice()
    view = TextChoice(SKIN)
    transparency = ValueChoice(25)
    with_markers = ValueChoice(False)
    with_outlines = ValueChoice(True)
    sample = ValueChoice(0)

    def __init__(self) -> None:
        super().__init__()
        self.known, self.exporter = Known(self), ExportLogic(self)
        self.trainer, self.downloader = TrainLogic(self), DownloadLogic(self)
        self._read: tuple[Node, Face] | None = None
        self._given: tuple[Face, dict[str, Any], Face] | None = None

    def predict(
        self,
        source: Node,
        *,
        segment_id: str | None = None,
        predictor: str | Path | None = None,
        prior: str | Path | None = None,
        modality: str | None = None,
        landmarks: Node | None = None,
        progress: Progress | None = None,
    ) -> FaceNodes:
        """The face on a volume, segmentation or model node, or on any node of SkullReconstruct's shown result.

        The options are those of `cranioshape.predict_face`. Raises `cranioshape.InputError` if an input cannot be
        used, and `JobError` if the work fails.
        """
        self._require_idle()
        with at_once(self.getParameterNode()):
            self.choose_source(source)
            self.segment_id, self.modality, self.landmarks = segment_id or "", modality or "", landmarks
            self.predictor, self.prior = (str(absolute(p)) if p else "" for p in (predictor, prior))
        self.start()
        return self.wait(progress)

    def start(self) -> None:
        """Predict as now chosen, in place of the shown face."""
        source, files = self.source, slicer.vtkMRMLTextNode()
        read: list[Face] = []
        options = {"predictor": whole_path(self.predictor), "prior": whole_path(self.prior)}
        (task, arguments, request), state = request_of(self), state_of(self)

        def arrive(folder: Path) -> Iterator[None]:
            hold(files, text := (folder / tasks.ARCHIVE).read_text(encoding="ascii"))
            yield
            read.append(tasks.restored(text))
            yield

        def finish(_answer: None) -> FaceNodes:
            return self._present(read[0], files, source, state)

        def prepare(folder: Path) -> Work[FaceNodes]:
            arguments.update(options)
            return Work(task, arguments, finish, request.names, request.write(folder), arrive(folder), _FOR_CONTROLS)

        self._launch(prepare)

    def choose_source(self, source: Node | None) -> None:
        if source is not self.source:
            with at_once(self.getParameterNode()):
                self.segment_id, self.source, self.landmarks = "", source, None

    @property
    def chosen_segment(self) -> str | None:
        return self.segment_id if self.segment_id in segments_of(self.source) else None

    @property
    def shown(self) -> FaceNodes | None:
        """The last prediction, while the scene has what it is computed from."""
        return FaceNodes(self.skin) if is_face(self.skin) and FaceNodes(self.skin).files else None

    @property
    def widest(self) -> Face:
        """The shown face with nothing known, in LPS."""
        if not (nodes := self.shown):
            raise InputError(_("There is no face. Predict one first."))
        if self._read is None or self._read[0] is not nodes.files:
            self._read = nodes.files, tasks.restored(nodes.files.GetText())
        return self._read[1]

    @property
    def face(self) -> Face:
        """The shown face with all that is `known`, in LPS."""
        widest, known = self.widest, self.known.as_values()
        if self._given is None or self._given[:2] != (widest, known):
            self._given = widest, known, tasks.given(widest, known)
        return self._given[2]

    @property
    def is_out_of_date(self) -> bool:
        """Whether the choices, or the input's content, are no longer those of the shown face."""
        if not (nodes := self.shown):
            return False
        if not self.source:  # a reconstruction's nodes go when it is updated
            return "result" in nodes.origin["state"]
        with suppress(InputError):
            return nodes.source is not self.source or nodes.origin["state"] != state_of(self)
        return True

    def choose_view(self, view: str) -> None:
        """Show the "skin", its "sd_mm", its "depth_mm", or a "gallery"."""
        if view not in VIEWS:
            raise InputError(_("The view must be one of {views}, not {view!r}.").format(views=list(VIEWS), view=view))
        turns = (view == GALLERY) != (self.view == GALLERY)
        self.show(view=view)
        if turns:
            self._bring_into_view()

    def show_sample(self, number: int) -> None:
        """Show the plausible face of this number, from 1, or for 0 the most probable one. The gallery has 1 to 6."""
        if number < 0:
            raise InputError(_("Plausible faces are numbered from 1."))
        self.show(sample=int(number))

    def show(self, **choices: Any) -> None:
        """Set any of `transparency` in %, `with_markers` and `with_outlines`."""
        with at_once(self.getParameterNode()):
            for name, value in choices.items():
                setattr(self, name, value)
            self.redraw()

    def redraw(self) -> None:
        if not (nodes := self.shown):
            return
        from cranioshape.workflows.face_result import SAMPLES  # loads scipy, which Slicer's start should not wait for

        face = self.face
        nodes.draw(face, face.sample(self.sample) if self.sample else face.surface, self.with_markers)
        if self.view == GALLERY:
            nodes.draw_gallery(face, list(map(face.sample, SAMPLES)))
        nodes.show(self.view, self.widest, self.transparency, self.with_markers, self.with_outlines)

    def _present(self, face: Face, files: Node, source: Node, state: dict[str, str]) -> FaceNodes:
        """Another input may be another person, whose face is neither replaced nor left on show."""
        earlier = FaceNodes(self.skin) if is_face(self.skin) else None
        is_update = earlier is not None and earlier.source is source
        with at_once(self.getParameterNode()):
            nodes = FaceNodes.add(face, files, source, state)
            self._read, self.skin, self.sample = (files, face), nodes.skin, 0
            if earlier:
                (earlier.remove if is_update else earlier.hide)()
            if not is_update:
                self.known.forget_person()
            make_room_for(source)
            self.redraw()
        if not is_update:
            if source.IsA("vtkMRMLScalarVolumeNode") and source.GetScene():
                looking.show_in_slices(source)
            self._bring_into_view()
        return nodes

    def _bring_into_view(self) -> None:
        if nodes := self.shown:
            front = np.array([0, -1.0, 0])
            if self.view == GALLERY and nodes.gallery:
                looking.frame(nodes.gallery, RAS_TO_LPS * front)
            else:
                looking.frame(nodes.skin, RAS_TO_LPS * self.widest.upright.inverse().turn(front))
