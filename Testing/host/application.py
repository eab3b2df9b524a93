"""`slicer.app`, `slicer.mrmlScene` and `slicer.modules`, over Slicer's real libraries."""

import importlib
import os
import sys
from functools import partial
from types import SimpleNamespace

import slicer
from PySide6 import QtCore, QtWidgets
from vtkmodules.vtkCommonCore import vtkCollection

from host.launcher import write_launcher
from host.pythonqt import native, wrap
from host.views import SliceView, ThreeDView
from host.widgets import qMRMLNodeComboBox, qMRMLWidget

MODULE_LOGICS = {
    "Colors": slicer.vtkSlicerColorLogic,
    "Cameras": slicer.vtkSlicerCamerasModuleLogic,
    "Volumes": slicer.vtkSlicerVolumesLogic,
    "Models": slicer.vtkSlicerModelsLogic,
    "Markups": slicer.vtkSlicerMarkupsLogic,
    "Segmentations": slicer.vtkSlicerSegmentationsModuleLogic,
    "Transforms": slicer.vtkSlicerTransformLogic,
    "Plots": slicer.vtkSlicerPlotsLogic,
    "Tables": slicer.vtkSlicerTablesLogic,
    "Texts": slicer.vtkSlicerTextsLogic,
}
PANEL_SIZE = (460, 720)


class _Layouts:
    """The layout manager. It arranges no views."""

    __slots__ = ("layout",)

    def __init__(self):
        self.layout = slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView

    def setLayout(self, layout):
        self.layout = layout


class _SegmentEditor:
    """The editor of the module Segment Editor. It only remembers its nodes."""

    __slots__ = ("segmentation", "source_volume")

    def setSegmentationNode(self, node):
        self.segmentation = node

    def setSourceVolumeNode(self, node):
        self.source_volume = node


class _App:
    """The part of qSlicerApplication that the extension may use."""

    __slots__ = ("_layouts", "_logic", "temporaryPath")

    def __init__(self, logic, temporary):
        self._logic, self._layouts, self.temporaryPath = logic, _Layouts(), str(temporary)

    def applicationLogic(self):
        return self._logic

    def layoutManager(self):
        return self._layouts

    def processEvents(self):
        QtCore.QCoreApplication.processEvents()


class _Module:
    """What Slicer hands a scripted module as its `parent`."""

    __slots__ = ("acknowledgementText", "categories", "contributors", "dependencies", "helpText", "path", "title")


class Application:
    """One per process. `folder` is scratch space."""

    def __init__(self, folder):
        self._qt = QtWidgets.QApplication.instance() or QtWidgets.QApplication([])
        self.launcher = write_launcher(folder / "bin")
        os.environ["PATH"] = f"{self.launcher.parent}{os.pathsep}{os.environ['PATH']}"
        self.temporary = folder / "temporary"
        self.temporary.mkdir()
        self._start_scene(folder / "cache")
        self.three_d = ThreeDView()
        orientations = {"Red": "Axial", "Green": "Coronal", "Yellow": "Sagittal"}
        self.slices = {name: SliceView(name, orientation) for name, orientation in orientations.items()}
        self._open = {}
        self.selected_module, self.editor = None, _SegmentEditor()
        slicer.util.selectModule = partial(setattr, self, "selected_module")
        slicer.util.getModuleWidget = {"SegmentEditor": SimpleNamespace(editor=self.editor)}.__getitem__

    def _start_scene(self, cache):
        scene = slicer.mrmlScene = slicer.vtkMRMLScene()
        logic = slicer.vtkSlicerApplicationLogic()
        logic.SetMRMLScene(scene)
        logic.SetSliceLogics(vtkCollection())
        logic.SetViewLogics(vtkCollection())
        logic.SetTemporaryPath(str(self.temporary))
        slicer.app = _App(logic, self.temporary)
        scene.AddNewNodeByClass("vtkMRMLCrosshairNode").SetCrosshairName("default")
        slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene, True)
        self._remote = slicer.vtkMRMLRemoteIOLogic()  # reading a scene bundle needs it
        self._remote.GetCacheManager().SetRemoteCacheDirectory(str(cache))
        self._remote.SetMRMLScene(scene)
        self._remote.AddDataIOToScene()
        slicer.modules = SimpleNamespace()
        for name, logic_class in MODULE_LOGICS.items():
            module_logic = logic_class()
            module_logic.SetMRMLApplicationLogic(logic)
            logic.SetModuleLogic(name, module_logic)
            module_logic.SetMRMLScene(scene)
            setattr(slicer.modules, name.lower(), SimpleNamespace(logic=lambda kept=module_logic: kept))
        # Label maps and new segments take their colours from files that slicer-core does not have.
        for name in ("GenericColors", "GenericAnatomyColors"):
            table = slicer.vtkMRMLColorTableNode()
            table.SetTypeToLabels()
            table.SetSingletonTag(f"File{name}.txt")
            table.SaveWithSceneOff()
            scene.AddNode(table)

    def load_modules(self, paths):
        """Register every module's folder and then instantiate the modules, in Slicer's order."""
        sys.path[:0] = [str(path.parent) for path in paths]
        for path in paths:
            module = _Module()
            module.path = str(path)
            setattr(slicer.modules, path.stem.lower(), module)
            setattr(
                slicer.modules, f"{path.stem}Instance", getattr(importlib.import_module(path.stem), path.stem)(module)
            )

    def open_panel(self, name):
        """Build and enter a module's panel, and return its `<name>Widget`."""
        frame = qMRMLWidget()
        QtWidgets.QVBoxLayout(frame)
        widget = getattr(sys.modules[name], f"{name}Widget")(wrap(frame))
        widget.setup()
        frame.resize(*PANEL_SIZE)
        frame.show()
        if hasattr(widget, "enter"):
            widget.enter()
        self._open[name] = widget
        return widget

    def close_panels(self):
        while self._open:
            _, widget = self._open.popitem()
            widget.cleanup()
            frame = native(widget.parent)
            for selector in frame.findChildren(qMRMLNodeComboBox):
                selector.blockSignals(True)
                selector.setMRMLScene(None)
            frame.close()
            frame.deleteLater()
        self._qt.sendPostedEvents(None, QtCore.QEvent.Type.DeferredDelete)
