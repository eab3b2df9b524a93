"""What the panels share: their Designer file, and staying in step with the parameter node."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget
from vtkmodules.vtkCommonCore import vtkCommand

from cranioshape.errors import InputError
from cranioshape.scene.jobs import JobError


class Panel(ScriptedLoadableModuleWidget):
    """Slots write to the parameter node, and `draw` alone writes to the widgets.

    A subclass supplies `logic_class`, `connect_widgets` and `draw`. Its .ui file has an `errorLabel`.
    """

    logic_class: Callable[[], Any]

    def __init__(self, parent: Any = None) -> None:
        self._observers: dict[str, list[tuple[Any, int]]] = {}
        self._drawing = False
        super().__init__(parent)  # last, since without a parent it calls setup

    def setup(self) -> None:
        super().setup()
        scene = slicer.mrmlScene
        root = slicer.util.loadUI(self.resourcePath(f"UI/{self.moduleName}.ui"))
        self.layout.addWidget(root)
        self.ui = slicer.util.childWidgetVariables(root)
        root.setMRMLScene(scene)
        self.logic = self.logic_class()
        self.show_error("")
        self.connect_widgets()
        self.observe("closing", scene, [scene.StartCloseEvent], self._on_scene_closing)
        changes = [scene.EndCloseEvent, scene.EndImportEvent, scene.EndBatchProcessEvent, scene.NodeRemovedEvent]
        self.observe("scene", scene, changes, self.refresh)
        self.refresh()

    def cleanup(self) -> None:
        self.release()
        for purpose in list(self._observers):
            self.observe(purpose, None, [], self.refresh)

    def connect_widgets(self) -> None:
        raise NotImplementedError

    def draw(self) -> None:
        raise NotImplementedError

    def release(self) -> None:
        """Give up whatever belongs to the scene, which is closing, or to the module, which is going."""

    def refresh(self, *_event: Any) -> None:
        if not self.user_is_acting:
            return
        self._drawing = True
        try:
            self.observe("parameters", self.logic.getParameterNode(), [vtkCommand.ModifiedEvent], self.refresh)
            self.draw()
        finally:
            self._drawing = False

    @property
    def user_is_acting(self) -> bool:
        """False while widgets change because of `draw`, or because a scene is loading or closing."""
        return not self._drawing and not slicer.mrmlScene.IsBatchProcessing()

    def observe(self, purpose: str, subject: Any, events: Sequence[int], callback: Callable[..., None]) -> None:
        """Observe one subject for each purpose, or none."""
        earlier = self._observers.get(purpose, [])
        if earlier and earlier[0][0] is subject:
            return
        for observed, tag in earlier:
            observed.RemoveObserver(tag)
        self._observers[purpose] = [(subject, subject.AddObserver(event, callback)) for event in events if subject]

    def show_error(self, message: str) -> None:
        self.ui.errorLabel.text = message
        self.ui.errorLabel.visible = bool(message)

    @contextmanager
    def showing_errors(self) -> Iterator[None]:
        """Show a failure in the panel: Qt would only print it to the console, which a user has closed."""
        try:
            yield
        except (InputError, JobError, OSError) as error:
            self.show_error(str(error))
        except Exception as error:
            self.show_error(f"Something went wrong: {error!r}. Slicer's error log has the details.")
            raise
        finally:
            self.refresh()

    def _on_scene_closing(self, *_event: Any) -> None:
        self.release()
        self.show_error("")


def fill(box: Any, texts: Mapping[str, str]) -> None:
    """Give a combo box one entry for each key."""
    box.clear()
    for key, text in texts.items():
        box.addItem(text, key)
