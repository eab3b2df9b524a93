"""A stand-in for Slicer's desktop application: its real scene, logics and views, with panels on PySide6.

Importing this package supplies `qt`, `ctk` and `slicer.ScriptedLoadableModule`. `Application()` starts the rest.
"""

import os
import sys

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ.setdefault("VTK_DEFAULT_OPENGL_WINDOW", "vtkEGLRenderWindow")

import slicer

from host import pythonqt, scripted
from host.application import Application

__all__ = ["Application"]

sys.modules["qt"] = pythonqt.namespace("qt")
sys.modules["ctk"] = pythonqt.namespace("ctk")
sys.modules["slicer.ScriptedLoadableModule"] = slicer.ScriptedLoadableModule = scripted
