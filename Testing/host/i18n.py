"""A stand-in for `slicer.i18n`, over Qt's own translators."""

import sys
from pathlib import Path

from PySide6 import QtCore


def getContext(sourceFile):
    """Slicer's rule: the file's name, after that of the innermost package only."""
    file = Path(sourceFile)
    return f"{file.parent.name}.{file.stem}" if file.with_name("__init__.py").is_file() else file.stem


def translate(context, text):
    return QtCore.QCoreApplication.translate(context, text)


def tr(text):
    return translate(getContext(sys._getframe(1).f_code.co_filename), text)
