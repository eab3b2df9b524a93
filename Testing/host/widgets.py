"""Stand-ins for the qMRML and CTK widgets. Their behaviour is our reading of the originals, not the originals."""

import slicer
from PySide6 import QtCore, QtWidgets


def _stored(kind, default, then=None):
    """A Qt property that holds a value, and calls the method named `then` when it is set."""
    key = object()

    def read(self):
        return vars(self).get("_values", {}).get(key, default)

    def write(self, value):
        vars(self).setdefault("_values", {})[key] = value
        if then:
            getattr(self, then)()

    return QtCore.Property(kind, read, write)


class qMRMLWidget(QtWidgets.QWidget):
    mrmlSceneChanged = QtCore.Signal(object)

    def setMRMLScene(self, scene):
        self.mrmlSceneChanged.emit(scene)


class qMRMLNodeComboBox(QtWidgets.QWidget):
    """Lists the scene's nodes of some types. When the current one goes, a neighbour takes its place."""

    currentNodeChanged = QtCore.Signal(object)
    nodeTypes = _stored("QStringList", [])
    noneEnabled = _stored(bool, False)
    noneDisplay = _stored(str, "None")
    addEnabled = _stored(bool, True)
    removeEnabled = _stored(bool, True)

    def __init__(self, parent=None):
        super().__init__(parent)
        self._scene, self._observers = None, []
        self.box = QtWidgets.QComboBox()
        self.box.setSizeAdjustPolicy(QtWidgets.QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.box.currentIndexChanged.connect(lambda _: self.currentNodeChanged.emit(self.currentNode()))
        QtWidgets.QHBoxLayout(self).addWidget(self.box)
        self.layout().setContentsMargins(0, 0, 0, 0)
        self.setEnabled(False)

    def setMRMLScene(self, scene):
        for tag in self._observers:
            self._scene.RemoveObserver(tag)
        self._scene, self._observers = scene, []
        self.box.clear()
        self.setEnabled(scene is not None)
        if scene is None:
            return
        if self.noneEnabled:
            self.box.addItem(self.noneDisplay, "")
        events = (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent)
        self._observers = [scene.AddObserver(event, self._list_nodes, 10.0) for event in events]
        self._list_nodes()

    def _list_nodes(self, *_):
        nodes = [node for kind in self.nodeTypes for node in slicer.util.getNodesByClass(kind, self._scene)]
        names = {node.GetID(): node.GetName() for node in nodes if not node.GetHideFromEditors()}
        for row in reversed(range(self.noneEnabled, self.box.count())):
            if self.box.itemData(row) not in names:
                self.box.removeItem(row)
        for identifier, name in names.items():
            if self.box.findData(identifier) < 0:
                self.box.addItem(name, identifier)
            self.box.setItemText(self.box.findData(identifier), name)

    def currentNode(self):
        identifier = self.box.currentData()
        return self._scene.GetNodeByID(identifier) if identifier else None

    def setCurrentNode(self, node):
        row = self.box.findData(node.GetID()) if node else -1
        self.box.setCurrentIndex(0 if row < 0 and self.noneEnabled else row)


class ctkCollapsibleButton(QtWidgets.QGroupBox):
    """A titled box whose contents fold away when its title is clicked."""

    contentsCollapsed = QtCore.Signal(bool)
    text = QtCore.Property(str, QtWidgets.QGroupBox.title, QtWidgets.QGroupBox.setTitle)
    collapsed = QtCore.Property(bool, lambda self: not self.isChecked(), lambda self, fold: self.setChecked(not fold))

    def __init__(self, parent=None):
        super().__init__(parent)
        self.setCheckable(True)
        self.toggled.connect(self._fold)

    def _fold(self, expanded):
        self.setMaximumHeight(10_000 if expanded else self.fontMetrics().height() + 4)
        self.contentsCollapsed.emit(not expanded)


class ctkSliderWidget(QtWidgets.QWidget):
    """A slider and a spin box that share one real value."""

    valueChanged = QtCore.Signal(float)
    decimals = _stored(int, 2, "_configure")
    minimum = _stored(float, 0.0, "_configure")
    maximum = _stored(float, 99.0, "_configure")
    singleStep = _stored(float, 1.0, "_configure")
    pageStep = _stored(float, 10.0, "_configure")
    suffix = _stored(str, "", "_configure")
    tracking = _stored(bool, True, "_configure")
    value = QtCore.Property(float, lambda self: self.spin.value(), lambda self, value: self.spin.setValue(value))

    def __init__(self, parent=None):
        super().__init__(parent)
        self.slider, self.spin = QtWidgets.QSlider(QtCore.Qt.Orientation.Horizontal), QtWidgets.QDoubleSpinBox()
        layout = QtWidgets.QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.slider)
        layout.addWidget(self.spin)
        self._configure()
        self.slider.valueChanged.connect(lambda steps: self.spin.setValue(steps * self.singleStep))
        self.spin.valueChanged.connect(self._changed)

    def _configure(self):
        self.spin.setDecimals(self.decimals)
        self.spin.setRange(self.minimum, self.maximum)
        self.spin.setSuffix(self.suffix)
        self.slider.setTracking(self.tracking)
        self.slider.setRange(round(self.minimum / self.singleStep), round(self.maximum / self.singleStep))
        self.slider.setPageStep(round(self.pageStep / self.singleStep))

    def _changed(self, value):
        with QtCore.QSignalBlocker(self.slider):
            self.slider.setValue(round(value / self.singleStep))
        self.valueChanged.emit(value)


STAND_INS = {each.__name__: each for each in (qMRMLWidget, qMRMLNodeComboBox, ctkCollapsibleButton, ctkSliderWidget)}
