"""SkullReconstruct without its panel."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

import cranioshape
from cranioshape.errors import InputError
from cranioshape.scene import Node, display
from cranioshape.scene.choices import NodeChoice, TextChoice
from cranioshape.scene.inputs import segments_of, write_input
from cranioshape.scene.jobs import Job, JobError
from cranioshape.scene.landmarks import placed_landmarks
from cranioshape.scene.outputs import ResultNodes
from cranioshape.scene.result import Result

POLL_SECONDS = 0.1


@dataclass(frozen=True)
class _Run:
    job: Job
    source: Node
    file_name: str


class ReconstructLogic(ScriptedLoadableModuleLogic):
    """`reconstruct` waits for the result. A panel calls `start`, and then `poll` until it returns one."""

    source = NodeChoice()
    segment_id = TextChoice()
    landmarks = NodeChoice()
    skull = NodeChoice()
    view = TextChoice("variability_mm")

    def __init__(self) -> None:
        super().__init__()
        self._run: _Run | None = None
        self._result: Result | None = None

    def reconstruct(
        self,
        source: Node,
        *,
        segment_id: str | None = None,
        landmarks: Node | None = None,
        model: str | Path | None = None,
        progress: Callable[[float, str], None] | None = None,
    ) -> Result:
        """Reconstruct a volume, segmentation or model node, and add the result to the scene.

        `segment_id` picks one segment instead of all visible ones. `landmarks` is a point list, and `model` the
        file of a shape model. Raises `cranioshape.InputError` if the input cannot be used, and `JobError` if the
        work fails.
        """
        self.start(source, segment_id=segment_id, landmarks=landmarks, model=model)
        try:
            while (result := self.poll()) is None:
                if progress:
                    progress(*self.progress())
                time.sleep(POLL_SECONDS)
        finally:
            self.cancel()
        return result

    def start(
        self,
        source: Node,
        *,
        segment_id: str | None = None,
        landmarks: Node | None = None,
        model: str | Path | None = None,
    ) -> None:
        if self.running:
            raise JobError("A reconstruction is running. Wait for it, or cancel it.")
        self._retire_result()
        job = Job()
        try:
            file_name = write_input(source, segment_id, job.folder).name
            model_path = str(Path(model).expanduser().absolute()) if model else None
            job.start({"source": file_name, "model": model_path, "landmarks": placed_landmarks(landmarks)})
        except BaseException:
            job.close()
            raise
        self._run = _Run(job, source, file_name)

    @property
    def running(self) -> bool:
        return self._run is not None

    def progress(self) -> tuple[float, str]:
        """The fraction done, and what is being done."""
        return self._current_run().job.progress()

    def poll(self) -> Result | None:
        """None while the work runs. Then, once, its result or its error."""
        run = self._current_run()
        if run.job.running:
            return None
        try:
            run.job.check()
            result = Result.from_job(run.job.folder, run.source.GetName())
        except InputError as error:
            # The user knows the node, and has never seen the file that stood for it.
            message = str(error).replace(str(run.job.folder / run.file_name), run.file_name)
            raise InputError(message.replace(run.file_name, run.source.GetName())) from None
        finally:
            self.cancel()
        self._present(result, run.source)
        return result

    def cancel(self) -> None:
        """End the work, if there is any, and delete its files."""
        if self._run is not None:
            run, self._run = self._run, None
            run.job.close()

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
        """The chosen segment's ID if it still exists, or None for all visible segments."""
        return self.segment_id if self.segment_id in segments_of(self.source) else None

    @cached_property
    def known_landmarks(self) -> dict[str, Any]:
        """The shipped model's landmarks by name. The first use loads the model."""
        return cranioshape.load_model().landmarks

    def sorted_landmarks(self) -> tuple[list[str], list[str]]:
        """The labels of the chosen points that the model knows, and those of the others."""
        from cranioshape.head.landmarks import Placed  # loads scipy, which opening the panel should not wait for

        placed = Placed.of(placed_landmarks(self.landmarks), self.known_landmarks)
        return list(compress(placed.labels, placed.named)), list(compress(placed.labels, ~placed.named))

    def _current_run(self) -> _Run:
        if self._run is None:
            raise JobError("No reconstruction is running.")
        return self._run

    def _retire_result(self) -> None:
        """An earlier result must not pass for this run's. Its nodes may hold edits, so they are only hidden."""
        if self.shown:
            self.shown.hide()
        self.skull = self._result = None

    def _present(self, result: Result, source: Node) -> None:
        self._retire_result()
        if source.IsA("vtkMRMLScalarVolumeNode"):
            display.show_in_slices(source)
        elif source.GetDisplayNode():
            # The result holds the same bone, and the two surfaces would flicker through each other.
            source.GetDisplayNode().SetVisibility3D(False)
        result.show(self.view)
        result.bring_into_view()
        self._result = result
        self.skull = result.skull
