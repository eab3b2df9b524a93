"""Building a model in SkullModel's panel, from a few synthetic bones."""

import json

import pytest
import slicer
from PySide6 import QtCore, QtGui

import blobs
import cranioshape
from host import scenery, user

CASES = 8
LIKE_HTML = "<b>notes & <i>more.stl"


class Browser(QtCore.QObject):
    """Takes the place of the desktop's."""

    opened = None

    @QtCore.Slot(QtCore.QUrl)
    def show(self, url):
        self.opened = url.toLocalFile()


@pytest.fixture
def browser():
    stand_in = Browser()
    QtGui.QDesktopServices.setUrlHandler("file", stand_in, "show")
    yield stand_in
    QtGui.QDesktopServices.unsetUrlHandler("file")


@pytest.fixture
def folder(tmp_path):
    (cases := tmp_path / "cases é").mkdir()
    cranioshape.write_mesh(tmp_path / "reference.vtp", blobs.blob(3))
    for seed in range(CASES):
        cranioshape.write_mesh(cases / f"bone {seed}.vtp", blobs.blob_model(3).sample(seed))
    (cases / LIKE_HTML).write_text("no mesh")
    return cases


@pytest.fixture
def panel(app, folder, tmp_path):
    opened = app.open_panel("SkullModel")
    ui = opened.builder.ui
    user.unfold(ui.section)
    for button, path in {"folder": folder, "reference": tmp_path / "reference.vtp", "output": tmp_path / "new"}.items():
        assert not ui.buildButton.enabled
        with user.answering(path):
            user.press(getattr(ui, f"{button}Button"))
    return opened


def build(ui):
    user.press(ui.buildButton)
    user.wait_until(lambda: ui.buildButton.enabled)


@pytest.mark.slow
def test_a_cancelled_build_resumes_and_its_model_and_cases_are_shown(app, panel, tmp_path, browser, reopen):
    ui, work = panel.builder.ui, tmp_path / "new.build"
    user.press(ui.buildButton)
    assert not ui.folderEdit.enabled
    user.wait_until(lambda: ui.progressBar.value > 10 or ui.buildButton.enabled)
    user.press(ui.cancelButton)
    assert not any([ui.result.visible, ui.errorLabel.visible, (tmp_path / "new.npz").exists()])
    assert not list(app.temporary.iterdir())
    finished = {file: file.stat().st_mtime_ns for file in work.glob("cache/*.npz")}
    assert finished

    build(ui)

    assert ui.errorLabel.text == ""
    assert finished == {file: file.stat().st_mtime_ns for file in finished}
    model, report = cranioshape.load_model(tmp_path / "new.npz"), json.loads((work / "report.json").read_text("utf-8"))
    assert scenery.shown_lps(panel) == pytest.approx(model.mean.points, abs=1e-3)
    rows = user.cells(ui.casesTable)
    assert rows[0][:2] == [LIKE_HTML, "refused"]
    assert sorted(rows) == sorted([case["name"], case["outcome"], case["detail"]] for case in report["cases"])
    assert ui.summaryLabel.text.startswith(f"{CASES + 1} cases:")
    assert all(warning in ui.summaryLabel.text for warning in report["warnings"])
    user.press(ui.reportButton)
    assert browser.opened == str(work / "report.html")

    ui = reopen().builder.ui

    user.unfold(ui.section)
    assert (ui.outputEdit.text, user.cells(ui.casesTable)) == (str(tmp_path / "new.npz"), rows)
    (work / "report.html").unlink()
    user.press(ui.reportButton)
    assert "report.html could not be opened" in ui.errorLabel.text


def test_a_build_that_cannot_start_says_why(panel, tmp_path):
    ui = panel.builder.ui
    user.type_in(ui.folderEdit, "cases")
    build(ui)
    assert "Give the whole path" in ui.errorLabel.text
    (tmp_path / "empty").mkdir()
    (tmp_path / "empty" / LIKE_HTML).write_text("no mesh")
    user.type_in(ui.folderEdit, tmp_path / "empty")
    build(ui)
    assert "usable cases" in ui.errorLabel.text
    assert not ui.result.visible


def test_closing_the_scene_ends_the_build(app, panel):
    user.press(panel.builder.ui.buildButton)
    slicer.mrmlScene.Clear(False)
    assert not panel.logic.builder.running
    assert not list(app.temporary.iterdir())


def test_the_console_may_not_build_over_another_file(panel, folder, tmp_path):
    (tmp_path / "mine.npz").write_text("precious")
    with pytest.raises(cranioshape.InputError, match="exists"):
        panel.logic_class().builder.build(folder, tmp_path / "mine.npz")
    assert (tmp_path / "mine.npz").read_text() == "precious"
