"""Segmenting a scan, without the panel."""

from functools import cached_property
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

import cranioshape
from cranioshape.errors import InputError
from cranioshape.scene import Node, worker
from cranioshape.scene.choices import NodeChoice, TextChoice, ValueChoice, absolute
from cranioshape.scene.explorer.logic import ExploreLogic
from cranioshape.scene.inputs import Input, Inputs
from cranioshape.scene.job_logic import JobLogic, Progress, Work
from cranioshape.scene.landmarks import placed_landmarks
from cranioshape.scene.segment_nodes import BONES, UNCERTAINTY, VIEWS
from cranioshape.scene.segment_result import Segmented


class SegmentLogic(JobLogic[Segmented]):
    """`segment` waits for the result. The attributes are the panel's choices."""

    activity = _("segmentation")
    source = NodeChoice()
    modality = TextChoice()
    landmarks = NodeChoice()
    fill_thin_bone = ValueChoice(False)
    use_open_model = ValueChoice(False)
    segmentation = NodeChoice()
    view = TextChoice(BONES)

    def __init__(self, explorer: ExploreLogic) -> None:
        super().__init__()
        self.moduleName = "SkullModelSegment"  # names the parameter node
        self.explorer = explorer

    @property
    def shown(self) -> Segmented | None:
        return Segmented(node) if (node := self.segmentation) else None

    @cached_property
    def landmark_names(self) -> list[str]:
        """Those of the shipped model. The first use loads it."""
        return sorted(cranioshape.load_model().landmarks)

    def segment(self, source: Node, *, progress: Progress | None = None, **options: Any) -> Segmented:
        """Segment a volume node, and add the result to the scene. The options are those of `start`."""
        self.start(source, **options)
        return self.wait(progress)

    def start(
        self, source: Node, *, landmarks: Node | None = None, model: str | Path | None = None, **options: Any
    ) -> None:
        """`landmarks` is a point list and `model` a file. `modality` and `fill_thin_bone` go to `cranioshape.segment`.

        An earlier result is hidden, and its Frankfort alignment taken off.
        """
        if not isinstance(source, slicer.vtkMRMLScalarVolumeNode):
            raise InputError(_("The input must be a volume: a CT, a cone-beam CT, a T1 MR or a bone mask. Choose one."))
        earlier = self.shown
        if earlier and placed_landmarks(landmarks) and earlier.turns(source) != earlier.turns(landmarks):
            raise InputError(
                _(
                    "Only one of {scan} and {points} is in the Frankfort position. "
                    "Untick it, and check that the points lie on the scan."
                ).format(scan=source.GetName(), points=landmarks and landmarks.GetName())
            )

        def prepare(folder: Path) -> Work[Segmented]:
            self._retire_result()
            arguments = options | {
                "source": Input.of(source),
                "model": absolute(model) if model else None,
                "landmarks": placed_landmarks(landmarks) or None,
            }
            inputs = Inputs([arguments])
            return Work(
                worker.segmentation,
                arguments,
                lambda _answer: self.present(folder / worker.RESULT, source),
                inputs.names,
                inputs.write(folder),
            )

        self._launch(prepare)

    def start_as_chosen(self) -> None:
        self.start(
            self.source,
            landmarks=self.landmarks,
            model=self.explorer.model_file if self.use_open_model else None,
            modality=self.modality or None,
            fill_thin_bone=self.fill_thin_bone,
        )

    def present(self, folder: Path, scan: Node) -> Segmented:
        """Add the files that `cranioshape segment` wrote for a scan to the scene, as the current result."""
        result = Segmented.from_folder(folder, scan)
        self._retire_result()
        self.segmentation = result.segmentation
        self.choose_view(BONES if result.status == "ok" else UNCERTAINTY)  # whose legend says UNRELIABLE
        result.bring_into_view()
        return result

    def choose_view(self, view: str) -> None:
        """Show "bones", "sd_mm" or "segments" in 3D."""
        if view not in VIEWS:
            raise InputError(_("The view must be one of {views}, not {view!r}.").format(views=list(VIEWS), view=view))
        self.view = view
        if self.shown:
            self.shown.show(view)

    def turn_upright(self, upright: bool = True) -> None:
        """Apply the Frankfort alignment to the scan, the results and the chosen landmarks, or take it off."""
        if (result := self.shown) and result.upright != upright:
            result.turn_upright(upright, self.landmarks)
            result.bring_into_view()

    def _retire_result(self) -> None:
        """An earlier result must not pass for this run's. Its nodes may hold edits, so they are only hidden."""
        if result := self.shown:
            result.turn_upright(False)
            result.hide()
        self.segmentation = None
