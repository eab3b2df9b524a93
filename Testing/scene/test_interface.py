"""The Qt and Slicer names that we use, against the listing of the desktop application's real interface."""

import ast
import inspect
import json
from pathlib import Path
from xml.etree import ElementTree

import ctk
import pytest
import qt
import slicer

from host import i18n, scripted
from host.finder import module_scripts
from host.vocabulary import VOCABULARY, members
from test_architecture import imported_names

ROOT = Path(__file__).resolve().parents[2]
UI_FILES = sorted(ROOT.glob("*/Resources/UI/*.ui"))
SOURCES = [*module_scripts(ROOT), *ROOT.glob("SkullModel/cranioshape/scene/**/*.py")]
PANELS = {
    "SkullModel": ["model_panel.py"],
    "SkullModelSegment": ["segment_section.py", "progress.py"],
    "SkullModelExplore": ["explorer/section.py"],
    "SkullModelPins": ["explorer/pin_section.py"],
    "SkullModelRegister": ["register_section.py", "progress.py"],
    "SkullModelBuild": ["build_section.py", "learning_section.py", "progress.py"],
    "SkullReconstruct": ["reconstruct/panel.py", "source_row.py", "progress.py"],
    "SkullReconstructMarks": ["reconstruct/marks_section.py"],
    "SkullReconstructResection": ["reconstruct/resection_section.py"],
    "SkullReconstructLandmarks": ["reconstruct/landmark_section.py"],
    "SkullReconstructOptions": ["reconstruct/options_section.py"],
    "SkullReconstructShape": ["reconstruct/shape_section.py"],
    "SkullReconstructMaps": ["reconstruct/maps_section.py"],
    "SkullReconstructDesign": ["reconstruct/design_section.py"],
    "SkullReconstructExport": ["reconstruct/export_section.py", "progress.py"],
    "FacePrediction": ["face/panel.py", "source_row.py", "progress.py"],
    "FacePredictionKnown": ["face/known_section.py"],
    "FacePredictionExport": ["face/export_section.py", "progress.py"],
    "FacePredictionOptions": ["face/options_section.py", "progress.py"],
    "FacePredictionTrain": ["face/train_section.py", "learning_section.py", "progress.py"],
}


class Listing:
    def __init__(self, data):
        self.python, self.too_new = data["python"], data["not_in_5_10"]
        self.classes = {**data["qt_classes"], **data["classes"]}

    def lineage(self, name):
        bases = self.classes[name]["bases"]
        return [name, *(each for base in bases if base in self.classes for each in self.lineage(base))]

    def _entries(self, name, *kinds):
        """Members that Slicer 5.10 has too."""
        for owner in self.lineage(name):
            for entry in (each for kind in kinds for each in self.classes[owner].get(kind, [])):
                entry = entry if isinstance(entry, dict) else {"name": entry}
                if entry["name"] not in self.too_new["members"].get(owner, []):
                    yield entry

    def names(self, name, *kinds):
        return {entry["name"] for entry in self._entries(name, *kinds)}

    def callables(self, name):
        return self.names(name, "methods", "slots", "invokables", "decorator_methods") - self.names(name, "properties")

    def has_signature(self, name, kind, signature):
        """For Qt's own classes the listing has names only."""
        member, types = signature.rstrip(")").split("(")
        given = types.split(",") if types else []
        return any(
            "args" not in entry or (entry["args"][: len(given)] == given and len(given) >= entry["required"])
            for entry in self._entries(name, kind)
            if entry["name"] == member
        )


@pytest.fixture(scope="module")
def listing(shared):
    return Listing(json.loads((shared / "slicer/slicer_api.json").read_text(encoding="utf-8")))


def dotted_names(path):
    return {ast.unparse(node) for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Attribute)}


def widget_classes(ui_file):
    return {widget.get("name"): widget.get("class") for widget in ElementTree.parse(ui_file).iter("widget")}


@pytest.mark.parametrize("name", VOCABULARY)
def test_the_hosts_vocabulary_is_real(listing, name):
    words = VOCABULARY[name]
    assert set(words.properties.split()) <= listing.names(name, "properties")
    assert set(words.methods.split()) <= listing.callables(name)
    assert set(words.enum_values.split()) <= listing.names(name, "enum_values")
    assert all(listing.has_signature(name, "signals", each) for each in words.signals.split())


def test_the_stand_ins_for_the_applications_parts_are_real(app, listing):
    for stand_in, name in (
        (app.editor, "qMRMLSegmentEditorWidget"),
        (slicer.app.layoutManager(), "qSlicerLayoutManager"),
    ):
        assert {each for each in dir(stand_in) if each.startswith("set")} <= listing.callables(name)
    assert "layout" in listing.names("qSlicerLayoutManager", "properties")


def test_the_stand_in_base_classes_are_real(listing):
    for name, real in listing.python["slicer.ScriptedLoadableModule"]["classes"].items():
        for method, function in vars(getattr(scripted, name)).items():
            if inspect.isfunction(function):
                assert str(inspect.signature(function)) == real["methods"][method]
    for name, signature in listing.python["slicer.i18n"]["functions"].items():
        assert str(inspect.signature(getattr(i18n, name))) == signature


@pytest.mark.parametrize("ui_file", UI_FILES, ids=lambda path: path.name)
def test_designer_files_are_real(listing, ui_file):
    document, classes = ElementTree.parse(ui_file), widget_classes(ui_file)
    declared = {each.text for each in document.findall("customwidgets/customwidget/class")}
    assert declared == {each for each in classes.values() if not each.startswith("Q")}
    assert all(listing.classes[each]["designer_plugin"] for each in declared)
    for widget in document.iter("widget"):
        used = {each.get("name") for each in widget.findall("property")}
        assert used <= listing.names(widget.get("class"), "properties"), widget.get("name")
    for each in document.iter("connection"):
        assert listing.has_signature(classes[each.findtext("sender")], "signals", each.findtext("signal"))
        assert listing.has_signature(classes[each.findtext("receiver")], "slots", each.findtext("slot"))


@pytest.mark.parametrize("ui_file", UI_FILES, ids=lambda path: path.name)
def test_selectors_get_the_scene_and_changing_labels_are_plain_text(ui_file):
    document, classes = ElementTree.parse(ui_file), widget_classes(ui_file)
    receivers = {each.findtext("receiver") for each in document.iter("connection")}
    assert receivers == {name for name, kind in classes.items() if kind == "qMRMLNodeComboBox"}
    for label in document.iterfind(".//widget[@class='QLabel']"):
        if label.find("property[@name='text']") is None:
            assert label.findtext("property[@name='textFormat']/enum") == "Qt::PlainText", label.get("name")


@pytest.mark.parametrize("ui_file", UI_FILES, ids=lambda path: path.name)
def test_panels_name_real_widgets_and_members(listing, ui_file):
    classes, scene = widget_classes(ui_file), ROOT / "SkullModel/cranioshape/scene"
    names = {name for file in (*PANELS[ui_file.stem], "panel.py") for name in dotted_names(scene / file)}
    used = [name.replace("()", "").split(".")[2:] for name in names if name.startswith("self.ui.")]
    used = [each for each in used if each[0] != "sections" or ui_file.stem == ui_file.parents[2].name]
    assert used
    for widget, *rest in used:
        lineage = listing.lineage(classes[widget])
        assert set(rest[:1]) <= {"connect"} | members(lineage, "properties") | members(lineage, "methods"), widget


def test_the_source_names_only_what_slicer_has(app, listing):
    names = {name for path in SOURCES for name in dotted_names(path) if "(" not in name and "[" not in name}
    roots = {"qt": qt, "ctk": ctk, "slicer": slicer}
    for root, *rest in (name.split(".") for name in names if name.partition(".")[0] in roots):
        found = roots[root]
        for part in rest:
            found = getattr(found, part)
        # slicer-core has slicer.util's functions at its top level too, and the application does not.
        assert root != "slicer" or rest[0].startswith("vtk") or rest[0] in ("app", "modules", "mrmlScene", "util")

    def below(prefix):
        return {name.removeprefix(prefix).partition(".")[0] for name in names if name.startswith(prefix)}

    too_new = listing.too_new["python_names"]["slicer.util"]
    assert below("slicer.util.") <= set(listing.python["slicer.util"]["functions"]) - set(too_new)
    application = "qSlicerApplication"
    assert below("slicer.app.") <= listing.callables(application) | listing.names(application, "properties")


def too_new_in(source, too_new):
    """The modules, functions, classes and keywords of Slicer's that a source uses and 5.10 lacks."""
    nodes = list(ast.walk(ast.parse(source)))
    names = {ast.unparse(node) for node in nodes if isinstance(node, ast.Attribute)} | set(imported_names(source))
    absent = [
        *too_new["python_modules"],
        *(f"{root}.{each}" for each in too_new["classes"] for root in ("ctk", "slicer")),
    ]
    absent += [f"{module}.{name}" for module, listed in too_new["python_names"].items() for name in listed]
    found = {each for each in absent for name in names if f"{name}.".startswith(f"{each}.")}
    for module, functions in too_new["older_python_signatures"].items():
        for call in (node for node in nodes if isinstance(node, ast.Call)):
            if signature := functions.get(ast.unparse(call.func).removeprefix(f"{module}.")):
                known = [each.strip().partition("=")[0] for each in signature.strip("()").split(",")]
                if len(call.args) > len(known) or any(each.arg not in known for each in call.keywords):
                    found.add(ast.unparse(call.func))
    return found


def test_nothing_is_too_new_for_slicer_5_10(listing):
    assert {name for path in SOURCES for name in too_new_in(path.read_bytes(), listing.too_new)} == set()
    used = {*VOCABULARY, *(kind for file in UI_FILES for kind in widget_classes(file).values())}
    assert not used & set(listing.too_new["classes"])


@pytest.mark.parametrize(
    "line",
    [
        "from slicer.packaging import pip_ensure",
        "from slicer.util import executePythonModule",
        "ctk.ctkSplitter()",
        "slicer.util.launchConsoleProcess([], blocking=False)",
    ],
)
def test_what_is_too_new_is_caught(listing, line):
    assert too_new_in(line, listing.too_new)
