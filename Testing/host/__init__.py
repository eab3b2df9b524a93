"""A stand-in for Slicer's desktop application: its real scene, logics and views, with panels on PySide6.

Importing this package supplies `qt`, `ctk`, `SampleData`, `slicer.i18n` and `slicer.ScriptedLoadableModule`.
`Application()` starts the rest.
"""

import os
import sys

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ.setdefault("VTK_DEFAULT_OPENGL_WINDOW", "vtkEGLRenderWindow")

import slicer

from host import i18n, pythonqt, sample_data, scripted
from host.application import Application

__all__ = ["Application"]

sys.modules["qt"] = pythonqt.namespace("qt")
sys.modules["ctk"] = pythonqt.namespace("ctk")
sys.modules["slicer.ScriptedLoadableModule"] = slicer.ScriptedLoadableModule = scripted
sys.modules["slicer.i18n"] = slicer.i18n = i18n
sys.modules["SampleData"] = sample_data
