import re
import sys
from pathlib import Path

import pytest
import SimpleITK as sitk
import slicer
from vtkmodules.vtkCommonCore import vtkOutputWindow, vtkStringOutputWindow

import host
from host import user
from host.finder import module_scripts
from scans import regridded

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def application(tmp_path_factory):
    started = host.Application(tmp_path_factory.mktemp("Slicer home é"))
    started.load_modules(module_scripts(ROOT)[::-1])  # SkullModel, which carries the package, need not be first
    return started


@pytest.fixture
def app(application, monkeypatch):
    """An empty scene. The test fails if a slot raises, if VTK complains, or if a temporary file is left."""
    raised, complaints, usual = [], vtkStringOutputWindow(), vtkOutputWindow.GetInstance()
    monkeypatch.setattr(sys, "excepthook", lambda _kind, error, _traceback: raised.append(error))
    vtkOutputWindow.SetInstance(complaints)
    yield application
    application.close_panels()
    slicer.mrmlScene.Clear(False)
    vtkOutputWindow.SetInstance(usual)
    if raised:
        raise raised[0]
    assert not re.search("ERROR|Warning", complaints.GetOutput()), complaints.GetOutput()
    assert not list(application.temporary.iterdir())


@pytest.fixture
def panel(app):
    return app.open_panel("SkullReconstruct")


@pytest.fixture(scope="session")
def case(synthetic):
    return synthetic


@pytest.fixture(scope="session")
def coarse(case):
    return regridded(case.defective, 1.2, interpolator=sitk.sitkNearestNeighbor)


@pytest.fixture
def load(app, tmp_path):
    """Load a SimpleITK image through a file, so that Slicer's own reader turns LPS into RAS."""

    def load_image(image, name, *, labels=False):
        sitk.WriteImage(image, str(tmp_path / "loaded.nrrd"))
        return slicer.modules.volumes.logic().AddArchetypeVolume(str(tmp_path / "loaded.nrrd"), name, int(labels))

    return load_image


@pytest.fixture(scope="session")
def toy_file(tmp_path_factory):
    from cranioshape import save_model
    from host.toys import toy_skull

    file = tmp_path_factory.mktemp("toy") / "toy.npz"
    save_model(file, toy_skull())
    return file


@pytest.fixture
def toy_panel(app, toy_file):
    """SkullModel's panel, with a small jointed model."""
    opened = app.open_panel("SkullModel")
    user.unfold(opened.ui.models)
    with user.answering(toy_file):
        user.press(opened.ui.openButton)
    return opened


@pytest.fixture
def reopen(app, tmp_path):
    """Save the scene, close it and the panels, read it again, and return a new panel of a module."""

    def save_and_read(module="SkullModel"):
        bundle = str(tmp_path / "scene.mrb")
        assert slicer.mrmlScene.WriteToMRB(bundle)
        app.close_panels()
        slicer.mrmlScene.Clear(False)
        opened = app.open_panel(module)
        assert slicer.mrmlScene.ReadFromMRB(bundle, True)
        return opened

    return save_and_read
