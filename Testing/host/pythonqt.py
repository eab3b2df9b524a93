"""PythonQt's dialect over PySide6. What PythonQt would reject or silently ignore raises here."""

import enum
import inspect
from functools import cache
from pathlib import Path
from types import ModuleType, SimpleNamespace

from PySide6 import QtCore, QtGui, QtWidgets

from host import widgets
from host.loader import load_ui
from host.vocabulary import members

# PythonQt takes a plain int wherever Qt wants an enum, and PySide6 does not.
_ENUM_ARGUMENTS = {
    "icon": QtWidgets.QMessageBox.Icon,
    "standardButtons": QtWidgets.QMessageBox.StandardButton,
    "setDefaultButton": QtWidgets.QMessageBox.StandardButton,
    "textFormat": QtCore.Qt.TextFormat,
}


@cache
def _members(native_class, kind):
    return members([base.__name__ for base in native_class.__mro__], kind)


def wrap(value):
    """A PySide6 value as PythonQt would return it."""
    if isinstance(value, QtCore.QObject):
        return Facade(value)
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, list):
        return tuple(map(wrap, value))
    return value


def native(value):
    """The PySide6 object behind a facade. Tests use it to act as the user."""
    return value._native if isinstance(value, Facade) else value


def _arguments(name, values):
    return [_ENUM_ARGUMENTS.get(name, native)(value) for value in values]


def _method(name, function):
    def call(*arguments, **keywords):
        if keywords:
            raise ValueError(f"PythonQt takes no keyword arguments: {name}({', '.join(keywords)})")
        result = function(*_arguments(name, arguments))
        # PySide6 also returns the chosen filter, which C++ and PythonQt do not.
        return wrap(result[0] if name in ("getOpenFileName", "getSaveFileName") else result)

    return call


class Facade:
    """One Qt object: properties are attributes, and signals are connected by signature."""

    def __init__(self, native_object):
        vars(self)["_native"] = native_object

    def _has(self, kind, name):
        return name in _members(type(self._native), kind)

    def __getattr__(self, name):
        if name == "name":  # PythonQt's second name for objectName, on which slicer.util relies
            name = "objectName"
        if self._has("properties", name):
            return wrap(self._native.property(name))
        if self._has("methods", name):
            return _method(name, getattr(self._native, name))
        raise AttributeError(f"{type(self._native).__name__}.{name} is not in the host's vocabulary")

    def __setattr__(self, name, value):
        if not self._has("properties", name):
            raise AttributeError(f"{type(self._native).__name__} has no property {name!r} in the host's vocabulary")
        if not self._native.setProperty(name, *_arguments(name, [value])):
            raise AttributeError(f"{type(self._native).__name__}.{name} is read-only, or cannot hold {value!r}")

    def connect(self, signature, slot):
        if not self._has("signals", signature):
            raise ValueError(f"{type(self._native).__name__} has no signal {signature} in the host's vocabulary")
        if not inspect.ismethod(slot):
            raise TypeError("Connect a bound method: PythonQt and PySide6 pass other callables different arguments")
        name, types = signature.rstrip(")").split("(")
        passed = min(len(types.split(",")) if types else 0, len(inspect.signature(slot).parameters))
        getattr(self._native, name).connect(lambda *values: slot(*map(wrap, values[:passed])))
        return True


class _Class:
    """A Qt class: its constructor, enum values and static methods."""

    def __init__(self, native_class):
        self._class = native_class

    def __call__(self, *arguments, **keywords):
        return _method(self._class.__name__, self._class)(*arguments, **keywords)

    def __getattr__(self, name):
        if name in _members(self._class, "enum_values"):
            return wrap(getattr(self._class, name))
        if name in _members(self._class, "methods"):
            return _method(name, getattr(self._class, name))
        raise AttributeError(f"{self._class.__name__}.{name} is not in the host's vocabulary")


class _File:
    """As much of QFile as `slicer.util.loadUI` needs."""

    ReadOnly = 1

    def __init__(self, path):
        self.path = Path(path)
        self.exists = self.path.exists

    def open(self, _mode):
        return self.exists()


class _UiLoader:
    def load(self, file):
        return wrap(load_ui(file.path))


def namespace(name):
    """The module `qt` or `ctk`."""
    classes = {
        "qt": [
            QtCore.QTimer,
            QtCore.QUrl,
            QtGui.QDesktopServices,
            QtWidgets.QCheckBox,
            QtWidgets.QFileDialog,
            QtWidgets.QLabel,
            QtWidgets.QMessageBox,
            QtWidgets.QTableWidgetItem,
        ],
        "ctk": [widgets.ctkSliderWidget],
    }
    module = ModuleType(name)
    vars(module).update({each.__name__: _Class(each) for each in classes[name]})
    if name == "qt":
        module.Qt = SimpleNamespace(PlainText=wrap(QtCore.Qt.TextFormat.PlainText))
        module.QFile, module.QUiLoader = _File, _UiLoader
    return module
