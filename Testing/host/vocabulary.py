"""Every Qt, CTK and qMRML name that the extension may use. The facade refuses all others.

A test holds this table against the listing of Slicer's real interface. To use another name, add it here.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Words:
    """Space-separated members of one class. Signals are full signatures."""

    properties: str = ""
    methods: str = ""
    signals: str = ""
    enum_values: str = ""


VOCABULARY = {
    "QObject": Words(properties="objectName", methods="children deleteLater"),
    "QWidget": Words(properties="enabled visible styleSheet toolTip windowTitle", methods="layout"),
    "QLayout": Words(methods="addWidget"),
    "QFormLayout": Words(methods="addRow"),
    "QLabel": Words(properties="text"),
    "QLineEdit": Words(properties="text", signals="textEdited(QString)"),
    "QTableView": Words(methods="resizeColumnToContents resizeRowsToContents setColumnWidth"),
    "QTableWidget": Words(methods="setItem setRowCount"),
    "QUrl": Words(methods="fromLocalFile"),
    "QDesktopServices": Words(methods="openUrl"),
    "QAbstractButton": Words(properties="checked text", signals="clicked() toggled(bool)"),
    "QComboBox": Words(
        properties="count currentIndex currentData currentText",
        methods="addItem clear findData",
        signals="currentIndexChanged(int)",
    ),
    "QProgressBar": Words(properties="value maximum"),
    "QTimer": Words(properties="interval", methods="start stop", signals="timeout()"),
    "QDialog": Words(methods="exec"),
    "QMessageBox": Words(
        properties="icon standardButtons text textFormat",
        methods="setDefaultButton",
        enum_values="Yes No Cancel Warning",
    ),
    "QFileDialog": Words(methods="getExistingDirectory getOpenFileName getSaveFileName"),
    "qMRMLWidget": Words(methods="setMRMLScene", signals="mrmlSceneChanged(vtkMRMLScene*)"),
    "qMRMLNodeComboBox": Words(
        methods="currentNode setCurrentNode setMRMLScene", signals="currentNodeChanged(vtkMRMLNode*)"
    ),
    "ctkCollapsibleButton": Words(properties="collapsed text", signals="contentsCollapsed(bool)"),
    "ctkSliderWidget": Words(
        properties="decimals maximum minimum pageStep singleStep suffix value", signals="valueChanged(double)"
    ),
}


def members(lineage, kind):
    """The names of one kind that a class has, given its own name and those of its bases."""
    return {word for name in lineage if name in VOCABULARY for word in getattr(VOCABULARY[name], kind).split()}
