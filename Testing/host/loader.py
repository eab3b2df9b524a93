"""Designer files, built from Qt's widgets and our stand-ins."""

from xml.etree import ElementTree

from PySide6 import QtCore, QtUiTools

from host.widgets import STAND_INS


class _Loader(QtUiTools.QUiLoader):
    def createWidget(self, class_name, parent=None, name=""):
        if class_name not in STAND_INS:
            return super().createWidget(class_name, parent, name)
        widget = STAND_INS[class_name](parent)
        widget.setObjectName(name)
        return widget


def load_ui(path):
    # Qt cannot connect signals that carry VTK objects through PySide6, so the file's connections are made here.
    document = ElementTree.parse(path).getroot()
    connections = document.findall("connections/connection")
    for block in document.findall("connections"):
        document.remove(block)
    source = QtCore.QBuffer()
    source.setData(ElementTree.tostring(document))
    root = _Loader().load(source)
    named = {each.objectName(): each for each in [root, *root.findChildren(QtCore.QObject)]}

    def end(connection, owner, member):
        return getattr(named[connection.findtext(owner)], connection.findtext(member).partition("(")[0])

    for connection in connections:
        end(connection, "sender", "signal").connect(end(connection, "receiver", "slot"))
    return root
