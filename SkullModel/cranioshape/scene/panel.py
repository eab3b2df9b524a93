"""What the panels share: their Designer file, and staying in step with the parameter node."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget
from vtkmodules.vtkCommonCore import vtkCommand

from cranioshape.errors import InputError
from cranioshape.scene.jobs import JobError

# White on these reads in Slicer's light and dark themes alike.
_STATUS_COLOURS = {"ok": "#1b6e4b", "no_defect_found": "#4d5a68", "unreliable": "#c01818", "out_of_date": "#9a5b00"}


class Form:
    """The widgets of one Designer file. Slots write to the logic's parameter node, and `draw` alone to the widgets.

    A subclass supplies `connect_widgets` and `draw`. Its .ui file has an `errorLabel`.
    """

    logic: Any

    def __init__(self) -> None:
        self._observers: dict[str, list[tuple[Any, int]]] = {}
        self._offered: dict[str, list[tuple[str, str]]] = {}
        self._drawing = False

    def build(self, ui_file: str, layout: Any, logic: Any) -> None:
        """Add the widgets to a layout, and keep them in step with a logic until `cleanup`."""
        scene = slicer.mrmlScene
        root = slicer.util.loadUI(ui_file)
        layout.addWidget(root)
        self.ui = slicer.util.childWidgetVariables(root)
        root.setMRMLScene(scene)
        self.logic = logic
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

    def offer(self, box: Any, texts: Mapping[str, str], chosen: str | None = None) -> None:
        """Give a combo box these entries, unless it has them, and select the `chosen` key."""
        if self._offered.get(box.objectName) != (entries := list(texts.items())):
            self._offered[box.objectName] = entries
            fill(box, texts)
        if chosen is not None:
            box.currentIndex = max(box.findData(chosen), 0)

    def store(self, chosen: Mapping[str, Any]) -> None:
        """Set the logic's choices, which were all read beforehand: setting one redraws the widgets of the others."""
        for choice, value in chosen.items():
            setattr(self.logic, choice, value)

    def show_error(self, message: str) -> None:
        show_text(self.ui.errorLabel, message)

    @contextmanager
    def showing_errors(self) -> Iterator[None]:
        """Show a failure in the panel: Qt would only print it to the console, which a user has closed."""
        try:
            yield
        except (InputError, JobError, OSError) as error:
            self.show_error(str(error))
        except Exception as error:
            self.show_error(
                _("Something went wrong: {error}. Slicer's error log has the details.").format(error=repr(error))
            )
            raise
        finally:
            self.refresh()

    @contextmanager
    def acting(self) -> Iterator[None]:
        """Do what the user asked for. The error of an earlier attempt goes."""
        self.show_error("")
        with self.showing_errors():
            yield

    def _on_scene_closing(self, *_event: Any) -> None:
        self.release()
        self.show_error("")


class Panel(Form, ScriptedLoadableModuleWidget):
    """A module's form, from the Designer file of its name. A subclass also supplies `logic_class`."""

    logic_class: Callable[[], Any]

    def __init__(self, parent: Any = None) -> None:
        Form.__init__(self)
        self.sections: list[Form] = []
        ScriptedLoadableModuleWidget.__init__(self, parent)  # last, since without a parent it calls setup

    def setup(self) -> None:
        super().setup()
        self.build(self.resourcePath(f"UI/{self.moduleName}.ui"), self.layout, self.logic_class())

    def cleanup(self) -> None:
        for section in self.sections:
            section.cleanup()
        super().cleanup()

    def add_section[Kind: Form](self, name: str, section: Kind, logic: Any, place: Any = None) -> Kind:
        """From the Designer file whose name is the module's and then `name`, into a `place` or into `sections`."""
        section.build(self.resourcePath(f"UI/{self.moduleName}{name}"), (place or self.ui.sections).layout(), logic)
        self.sections.append(section)
        return section


def show_text(label: Any, text: str) -> None:
    """Without a text, the label takes no room."""
    label.text, label.visible = text, bool(text)


def show_typed(edit: Any, text: str) -> None:
    """Setting the text that a line has would move its cursor to the end."""
    if edit.text != text:
        edit.text = text


def show_status(label: Any, status: str, headline: str) -> None:
    label.text = headline
    label.styleSheet = f"background: {_STATUS_COLOURS[status]}; color: white; font-weight: bold; padding: 6px"


def fill(box: Any, texts: Mapping[str, str]) -> None:
    """Give a combo box one entry for each key."""
    box.clear()
    for key, text in texts.items():
        box.addItem(text, key)
