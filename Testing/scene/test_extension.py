"""The extension as Slicer finds, builds and installs it."""

import ast
import inspect
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import slicer

ROOT = Path(__file__).resolve().parents[2]
MODULES = sorted(path.parent.name for path in ROOT.glob("*/CMakeLists.txt"))

# Stands for Slicer's build system, and records each module's files instead of copying them.
SLICER_CONFIG = """
set(Slicer_USE_FILE "${CMAKE_CURRENT_LIST_DIR}/nothing.cmake")
set(Slicer_EXTENSION_GENERATE_CONFIG "${Slicer_USE_FILE}")
set(Slicer_EXTENSION_CPACK "${Slicer_USE_FILE}")
function(slicerMacroBuildScriptedModule)
  cmake_parse_arguments(MODULE "WITH_GENERIC_TESTS" "NAME" "SCRIPTS;RESOURCES" ${ARGN})
  file(WRITE "${CMAKE_BINARY_DIR}/${MODULE_NAME}.listed" "${MODULE_SCRIPTS};${MODULE_RESOURCES}")
endfunction()
"""


@pytest.fixture(scope="module")
def listed(tmp_path_factory):
    """Each module's files, as CMake evaluates them."""
    if not shutil.which("cmake"):
        pytest.skip("needs cmake")
    folder = tmp_path_factory.mktemp("cmake")
    (folder / "SlicerConfig.cmake").write_text(SLICER_CONFIG)
    (folder / "nothing.cmake").touch()
    subprocess.run(["cmake", "-S", ROOT, "-B", folder / "build", f"-DSlicer_DIR={folder}"], check=True)
    return {path.stem: path.read_text().split(";") for path in (folder / "build").glob("*.listed")}


def test_cmake_lists_every_file(listed):
    assert sorted(listed) == MODULES
    for module, names in listed.items():
        present = {path.relative_to(ROOT / module) for path in (ROOT / module).rglob("*") if path.is_file()}
        made_by_tools = {path for path in present if "__pycache__" in path.parts or ".egg-info" in str(path)}
        assert sorted(map(Path, names)) == sorted(present - made_by_tools - {Path("CMakeLists.txt")})


def test_no_two_modules_install_the_same_path(listed):
    names = [name.lower() for files in listed.values() for name in files]
    assert len(set(names)) == len(names)


def test_the_installed_tree_opens_lightly_and_passes_its_self_tests(listed, tmp_path):
    installed = tmp_path / "qt-scripted-modules"
    for module, names in listed.items():
        for name in names:
            (installed / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / module / name, installed / name)
    script = """
        import sys
        from pathlib import Path
        import host, slicer

        installed = Path("qt-scripted-modules").resolve()
        app = host.Application(Path("home").resolve())
        app.load_modules(sorted(installed.glob("*.py")))
        for name in sys.argv[1:]:
            app.open_panel(name)
        assert installed in Path(sys.modules["cranioshape"].__file__).parents
        assert not {"scipy", "SimpleITK", "cranioshape.io.models"} & set(sys.modules)
        for name in sys.argv[1:]:
            getattr(slicer.modules, f"{name}Instance").runTest()
            print(name, "passed")
        app.close_panels()
    """
    run = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script), *MODULES],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(ROOT / "Testing")},
        capture_output=True,
        encoding="utf-8",
    )
    assert run.returncode == 0, run.stderr
    assert run.stdout.splitlines() == [f"{name} passed" for name in MODULES]


@pytest.mark.parametrize("module", MODULES)
def test_drag_and_drop_finds_the_module(module):
    """Slicer skips a folder with an `__init__.py`, tries every script in one, and wants this base by its bare name."""
    [script] = (ROOT / module).glob("*.py")
    classes = {each.name: each for each in ast.parse(script.read_text()).body if isinstance(each, ast.ClassDef)}
    assert script.stem == module
    assert set(classes) == {module, f"{module}Logic", f"{module}Widget", f"{module}Test"}
    assert [ast.unparse(base) for base in classes[module].bases] == ["ScriptedLoadableModule"]
    assert (ROOT / module / f"Resources/Icons/{module}.svg").is_file()


def test_the_console_examples_run_as_pasted(app, load, case, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("HOME", str(tmp_path))
    load(case.defective, "head")
    manual = (ROOT / "docs/slicer.md").read_text(encoding="utf-8")
    for module in MODULES:
        example = textwrap.dedent(inspect.getdoc(getattr(sys.modules[module], f"{module}Logic")).partition("::\n\n")[2])
        assert example in manual
        exec(example, {"slicer": slicer})
    assert "ok [{" in capsys.readouterr().out
    assert (tmp_path / "reconstruction/implant.stl").is_file()
