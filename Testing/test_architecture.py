"""Imports point one way, and reach only what Slicer bundles."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import cranioshape

ROOT = Path(__file__).resolve().parents[1]
PACKAGE = ROOT / "SkullModel" / "cranioshape"
LEVELS = [
    {"arrays", "errors", "paths", "pool", "progress", "threads", "process", "__version__"},
    {"checks"},
    {"gp", "geometry"},
    {"model"},
    {"fitting"},
    {"head", "io"},
    {"workflows"},
    {"building"},
    {"scene", "cli"},
    {"__init__", "__main__"},
]
BUNDLED = {"numpy", "scipy", "SimpleITK", "vtkmodules", "pydicom", "PIL"}
ONLY_IN = {"scene": {"slicer", "qt", "ctk", "SampleData"}, "cli": {"tqdm", "distributed"}, "io": {"h5py"}}


def level(part):
    return next((number for number, parts in enumerate(LEVELS) if part in parts), None)


def imported_names(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{'.' * node.level}{node.module}.{alias.name}" for alias in node.names)


def violations(part, source):
    for name in imported_names(source):
        top, other = [*name.split("."), None][:2]
        if top == "cranioshape":
            # The package's own exports include the workflows.
            needed = level("workflows") - 1 if level(other) is None else level(other)
            allowed = other == part or needed < level(part)
        else:
            allowed = top in sys.stdlib_module_names | BUNDLED | ONLY_IN.get(part, set())
        if not allowed:
            yield name


@pytest.mark.parametrize("file", sorted(PACKAGE.rglob("*.py")), ids=lambda file: str(file.relative_to(PACKAGE)))
def test_imports_keep_to_the_rules(file):
    part = file.relative_to(PACKAGE).parts[0].removesuffix(".py")
    assert level(part) is not None
    assert list(violations(part, file.read_text(encoding="utf-8"))) == []


@pytest.mark.parametrize(
    ("part", "line"),
    [
        ("gp", "from cranioshape.model.shape import ShapeModel"),
        ("gp", "from cranioshape.geometry import surface"),
        ("head", "from cranioshape.io import meshes"),
        ("head", "from cranioshape import reconstruct"),
        ("head", "from . import bone"),
        ("workflows", "import slicer"),
        ("workflows", "def f():\n    import tqdm"),
        ("scene", "import matplotlib.pyplot"),
        ("geometry", "import vtk"),
    ],
)
def test_the_rules_catch_a_breach(part, line):
    assert list(violations(part, line))


def test_the_command_line_starts_without_the_heavy_libraries():
    code = "import sys, cranioshape.cli.main; print(*{'numpy', 'scipy', 'SimpleITK', 'vtkmodules'} & set(sys.modules))"
    run = subprocess.run(
        [sys.executable, "-c", code], cwd=PACKAGE.parent, capture_output=True, encoding="utf-8", check=True
    )
    assert not run.stdout.strip()


def test_the_stub_names_what_the_package_exports():
    stub = set(imported_names((PACKAGE / "__init__.pyi").read_text(encoding="utf-8")))
    assert stub == {f"{getattr(cranioshape, name).__module__}.{name}" for name in cranioshape.__all__}
