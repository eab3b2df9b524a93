"""SkullReconstruct without its panel."""

from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

import cranioshape
from cranioshape.scene import Node, display, worker
from cranioshape.scene.choices import NodeChoice, TextChoice
from cranioshape.scene.inputs import write_input
from cranioshape.scene.job_logic import JobLogic, Progress, Work
from cranioshape.scene.landmarks import placed_landmarks
from cranioshape.scene.outputs import ResultNodes
from cranioshape.scene.result import Result
from cranioshape.scene.segment_nodes import make_room_for, refuse_surface
from cranioshape.scene.segments import scan_tags, segments_of


class ReconstructLogic(JobLogic[Result]):
    """`reconstruct` waits for the result. A panel calls `start`, and then `poll` until it returns one."""

    activity = "reconstruction"
    source = NodeChoice()
    segment_id = TextChoice()
    landmarks = NodeChoice()
    skull = NodeChoice()
    view = TextChoice("variability_mm")

    def __init__(self) -> None:
        super().__init__()
        self._result: Result | None = None

    def reconstruct(
        self,
        source: Node,
        *,
        segment_id: str | None = None,
        landmarks: Node | None = None,
        model: str | Path | None = None,
        modality: str | None = None,
        progress: Progress | None = None,
    ) -> Result:
        """Reconstruct a volume, segmentation or model node, and add the result to the scene.

        `segment_id` picks one segment instead of all the bone. `landmarks` is a point list, `model` the file of a
        shape model, and `modality` "ct" or "mr" for a scan that is not recognised. Raises `cranioshape.InputError` if
        the input cannot be used, and `JobError` if the work fails.
        """
        self.start(source, segment_id=segment_id, landmarks=landmarks, model=model, modality=modality)
        return self.wait(progress)

    def start(
        self,
        source: Node,
        *,
        segment_id: str | None = None,
        landmarks: Node | None = None,
        model: str | Path | None = None,
        modality: str | None = None,
    ) -> None:
        refuse_surface(source)

        def prepare(folder: Path) -> Work[Result]:
            self._retire_result()
            file = write_input(source, segment_id, folder)
            arguments = {
                "source": file,
                "tags": scan_tags(source),
                "modality": modality,
                "model": Path(model).expanduser().absolute() if model else None,
                "landmarks": placed_landmarks(landmarks) or None,
            }
            return Work(
                worker.reconstruction, arguments, lambda _: self._present(folder, source), {file: source.GetName()}
            )

        self._launch(prepare)

    def forget(self) -> None:
        """Cancel, and let go of the last result's files."""
        self.cancel()
        self._result = None

    @property
    def shown(self) -> ResultNodes | None:
        """The current result. It is a `Result`, and can be saved, unless it came with a saved scene."""
        if not self.skull or not self.skull.GetPolyData():
            return None
        return self._result if self._result and self._result.skull is self.skull else ResultNodes(self.skull)

    def choose_source(self, source: Node | None) -> None:
        if source is not self.source:
            # Segmentations share IDs such as Segment_1, so an old choice would pick an unrelated segment.
            self.segment_id = ""
            self.source = source

    def choose_view(self, view: str) -> None:
        """Show "variability_mm", "sd_mm" or "implant"."""
        if self.shown:
            self.shown.show(view)
        self.view = view

    @property
    def chosen_segment(self) -> str | None:
        """The chosen segment's ID if it still exists, or None for all the bone."""
        return self.segment_id if self.segment_id in segments_of(self.source) else None

    @cached_property
    def known_landmarks(self) -> dict[str, Any]:
        """The landmarks of the shipped model's cranium, by name. The first use loads the model."""
        model = cranioshape.load_model()
        return model.parts.get("cranium", model).landmarks

    def sorted_landmarks(self) -> tuple[list[str], list[str]]:
        """The labels of the chosen points that the model knows, and those of the others."""
        from cranioshape.head.landmarks import Placed  # loads scipy, which opening the panel should not wait for

        placed = Placed.of(placed_landmarks(self.landmarks), self.known_landmarks)
        return list(compress(placed.labels, placed.named)), list(compress(placed.labels, ~placed.named))

    def _retire_result(self) -> None:
        """An earlier result must not pass for this run's. Its nodes may hold edits, so they are only hidden."""
        if self.shown:
            self.shown.hide()
        self.skull = self._result = None

    def _present(self, folder: Path, source: Node) -> Result:
        result = Result.from_job(folder, source.GetName())
        self._retire_result()
        if source.IsA("vtkMRMLScalarVolumeNode"):
            display.show_in_slices(source)
        make_room_for(source)
        result.show(self.view)
        result.bring_into_view()
        self._result = result
        self.skull = result.skull
        return result
