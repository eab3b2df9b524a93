"""The extension as Slicer finds, builds and installs it."""

import ast
import contextlib
import inspect
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import textwrap
import zipfile
from pathlib import Path

import pytest
import slicer

import cranioshape
from host.finder import module_scripts

ROOT = Path(__file__).resolve().parents[2]
MODULES = sorted(path.parent.name for path in ROOT.glob("*/CMakeLists.txt"))
CATALOG_TYPES = {
    **dict.fromkeys(("$schema", "category", "scm_url", "scm_revision", "scm_type", "build_subdirectory"), str),
    "build_dependencies": list,
    "enabled": bool,
    "tier": int,
}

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


def tool(name, *arguments, root=ROOT):
    """Run a tool as a user does, with no library but Python's own."""
    command = [sys.executable, "-I", "-S", root / f"Tools/{name}.py", *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8")


def install(archive, folder, version, macos_revision=None):
    """Unpack as the Extensions Manager does. Returns the modules' folder and the description."""
    names = zipfile.ZipFile(archive).namelist()
    [top] = {name.partition("/")[0] for name in names}
    name = next(Path(name).stem for name in names if name.endswith(".s4ext"))
    folder.mkdir()
    with contextlib.chdir(folder):  # Slicer's unzipping changes the working folder
        assert slicer.vtkArchive.UnZip(str(archive), str(folder))
    tree = folder / top / (f"Slicer.app/Contents/Extensions-{macos_revision}/{name}" if macos_revision else "")
    lines = (tree / f"share/Slicer-{version}/{name}.s4ext").read_text(encoding="utf-8").splitlines()
    assert f"project({name})" in (ROOT / "CMakeLists.txt").read_text(encoding="utf-8")
    assert (tree / "LICENSE.txt").is_file()
    return tree / f"lib/Slicer-{version}/qt-scripted-modules", dict(line.split(" ", 1) for line in lines)


def packaged(*arguments, root=ROOT):
    run = tool("package", *arguments, root=root)
    assert run.returncode == 0, run.stderr
    return Path(run.stdout.strip())


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return packaged("-o", tmp_path_factory.mktemp("dist"))


@pytest.fixture
def clone(tmp_path):
    """A copy of the repository that the tools may change. It lacks the model, which is large."""
    root, unwanted = tmp_path / "clone é", shutil.ignore_patterns("*.npz", "__pycache__")
    for name in (*MODULES, "Resources", "Tools"):
        shutil.copytree(ROOT / name, root / name, ignore=unwanted)
    for name in ("CMakeLists.txt", "LICENSE.txt"):
        shutil.copy(ROOT / name, root)
    return root


@pytest.mark.parametrize(("version", "revision"), [("5.10", None), ("5.12", None), ("5.12", "34627")])
def test_the_archive_holds_what_cmake_would_install(listed, archive, tmp_path, version, revision):
    archive = packaged("-o", tmp_path, "--macos", revision) if revision else archive
    installed, description = install(archive, tmp_path / "extensions", version, revision)
    sources = {Path(name): ROOT / module / name for module, names in listed.items() for name in names}
    assert {path.relative_to(installed) for path in installed.rglob("*") if path.is_file()} == set(sources)
    assert all((installed / name).read_bytes() == source.read_bytes() for name, source in sources.items())
    assert "not a medical device" in description["description"]
    assert (description["scmrevision"], description["category"]) == (cranioshape.__version__, "Segmentation")


def test_a_stray_scan_does_not_ship_and_a_collision_is_refused(clone):
    (clone / "SkullModel/patient.nrrd").touch()
    assert not [name for name in zipfile.ZipFile(packaged(root=clone)).namelist() if "patient.nrrd" in name]
    (clone / "SkullReconstruct/Resources/Icons/skullmodel.svg").touch()
    run = tool("package", root=clone)
    assert run.returncode == 1
    assert "skullmodel.svg would be installed as one file" in run.stderr


def catalog_entry(root):
    """The entry, if it keeps to schema 1.0.2."""
    entry = json.loads((root / "Resources/CranioShape.json").read_bytes())
    assert {"$schema", "category", "scm_url"} <= set(entry) <= set(CATALOG_TYPES)
    assert all(type(value) is CATALOG_TYPES[key] for key, value in entry.items())
    assert entry["$schema"].endswith("/slicer-extension-catalog-entry-schema-v1.0.2.json#")
    assert (entry["scm_type"], entry["tier"]) == ("git", 1)
    return entry


def test_an_address_reaches_the_catalog_entry_and_the_archive(clone, tmp_path):
    before, home = catalog_entry(ROOT), "https://example.org/owner/SlicerCranioShape"
    assert tool("set_address", "https://example.org/owner/earlier", root=clone).returncode == 0
    assert tool("set_address", f"{home}.git", "--revision", "stable", root=clone).returncode == 0
    assert catalog_entry(clone) == before | {"scm_url": f"{home}.git", "scm_revision": "stable"}
    description = install(packaged(root=clone), tmp_path / "extensions", "5.12")[1]
    assert (description["homepage"], description["scmurl"]) == (home, f"{home}.git")
    for address in (description["iconurl"], *description["screenshots"].split()):
        assert (clone / address.removeprefix(f"{home}/raw/stable/")).is_file()


@pytest.mark.parametrize("address", ["git@example.org:owner/name.git", "https://me:secret@example.org/owner/name"])
def test_an_address_that_is_not_public_is_refused(clone, address):
    run = tool("set_address", address, root=clone)
    assert run.returncode == 1
    assert "public page" in run.stderr
    assert catalog_entry(clone) == catalog_entry(ROOT)


@pytest.mark.slow
def test_the_archive_opens_lightly_and_passes_its_self_tests_away_from_the_checkout(archive, tmp_path):
    installed = install(archive, tmp_path / "extensions é", "5.12")[0]
    shutil.copytree(ROOT / "Testing/host", tmp_path / "host")
    script = """
        import importlib.util, sys
        from pathlib import Path
        import host, slicer

        assert importlib.util.find_spec("cranioshape") is None
        installed, names = Path(sys.argv[1]), sys.argv[2:]
        app = host.Application(Path("home").resolve())
        app.load_modules(sorted(installed.glob("*.py")))
        for name in names:
            app.open_panel(name)
        assert installed in Path(sys.modules["cranioshape"].__file__).parents
        assert not {"scipy", "SimpleITK", "cranioshape.io.models"} & set(sys.modules)
        for name in names:
            getattr(slicer.modules, f"{name}Instance").runTest()
            print(name, "passed")
        app.close_panels()
    """
    run = subprocess.run(
        # Without site, the .pth file of an editable install is not read.
        [sys.executable, "-S", "-c", textwrap.dedent(script), installed, *MODULES],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": sysconfig.get_path("purelib")},
        capture_output=True,
        encoding="utf-8",
    )
    assert run.returncode == 0, run.stderr
    assert run.stdout.splitlines() == [f"{name} passed" for name in MODULES]


def test_drag_and_drop_finds_every_module_and_nothing_else():
    assert module_scripts(ROOT) == [ROOT / name / f"{name}.py" for name in MODULES]


@pytest.mark.parametrize("module", MODULES)
def test_a_modules_folder_holds_one_script_with_its_four_classes(module):
    """Slicer tries every script in the folder as a module."""
    [script] = (ROOT / module).glob("*.py")
    classes = {each.name: each for each in ast.parse(script.read_text()).body if isinstance(each, ast.ClassDef)}
    assert script.stem == module
    assert set(classes) == {module, f"{module}Logic", f"{module}Widget", f"{module}Test"}


@pytest.mark.slow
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
