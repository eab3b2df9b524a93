"""Every text for the user can be translated: Slicer's tools extract it, and its translation is found at run time."""

import ast
import re
import subprocess
import sys
import textwrap
from pathlib import Path
from xml.etree import ElementTree

import pytest

from host.finder import module_scripts
from host.i18n import getContext

ROOT = Path(__file__).resolve().parents[2]
SCENE = ROOT / "SkullModel/cranioshape/scene"
QT_TOOLS = Path(sys.executable).parent
# They run in processes that have no translator.
WITHOUT_SLICER = {"worker.py", "guard.py", "tasks.py", "viewing.py", "archive.py"}
SOURCES = [path for path in (*module_scripts(ROOT), *sorted(SCENE.rglob("*.py"))) if path.name not in WITHOUT_SLICER]
EXEMPTION = "# untranslated"
# A word beside a space, or one alone with a capital. Keys, file names and class names are neither.
PROSE = re.compile(r"[^\W\d_]{2}[,.:]? | [^\W\d_]{2}|^[A-Z](?:[a-z]+|[A-Z]{3,})\W*$")
FOR_PROGRAMS = re.compile(r"\.(styleSheet|dependencies)$|^logging\.|\.connect$|^TypeVar$")


def is_translation(node):
    return isinstance(node, ast.Call) and ast.unparse(node.func) in ("_", "translate")


def unwrapped(node):
    """The literals and f-strings outside `_()`, docstrings, assertions, dictionary keys and what programs read."""
    match node:
        case ast.Expr(value=ast.Constant()) | ast.Assert():
            return
        case ast.Call(func=owner) | ast.Assign(targets=[owner]) if FOR_PROGRAMS.search(ast.unparse(owner)):
            return
        case ast.Constant(value=str(text)):
            yield node, text
        case ast.JoinedStr(values=parts):
            yield node, "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in parts)
            for part in parts:
                yield from unwrapped(part.value) if isinstance(part, ast.FormattedValue) else ()
        case _ if not is_translation(node):
            keys = [key for key in getattr(node, "keys", []) if str(getattr(key, "value", " ")).isidentifier()]
            for child in ast.iter_child_nodes(node):
                yield from () if child in keys else unwrapped(child)


def faults(source):
    tree, lines = ast.parse(source), source.splitlines()
    for node, text in unwrapped(tree):
        if PROSE.search(text) and not lines[node.end_lineno - 1].endswith(EXEMPTION):
            yield f"line {node.lineno}: {text!r} is not translated"
    calls = list(filter(is_translation, ast.walk(tree)))
    for call in calls:
        if not all(isinstance(each, ast.Constant) for each in call.args):
            yield f"line {call.lineno}: only a plain literal is extracted"
        elif re.search(r"\{\d*[}:!]", call.args[-1].value):
            yield f"line {call.lineno}: a placeholder needs a name, since a translation may move it"
    for node in ast.walk(tree) if calls else ():
        stored = isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
        if (node.id if stored else getattr(node, "arg", None)) == "_":
            yield f"line {node.lineno}: _ hides the translation function"


@pytest.mark.parametrize("path", SOURCES, ids=getContext)
def test_every_text_is_wrapped(path):
    assert list(faults(path.read_text(encoding="utf-8"))) == []


@pytest.mark.parametrize(
    "line",
    [
        'button.text = "Options"',
        'name = f"{stem} skull"',
        'views = {"bone": "Plain bone"}',
        'raise InputError(_("No {name}.").format(name="such thing"))',
        '_(f"Saved {file}.")',
        '_("Saved {}.").format(file)',
        'first, _ = _("Saved"), 2',
    ],
)
def test_a_fault_is_found(line):
    assert len(list(faults(line))) == 1


@pytest.fixture(scope="module")
def extracted(tmp_path_factory):
    """The .ts file. Slicer's update_translations.py puts the context into each `_("...")`, and calls Qt's lupdate."""
    folder = tmp_path_factory.mktemp("translation")
    for number, path in enumerate(SOURCES):
        call = rf'translate("{getContext(path)}", \1)'
        patched = re.sub(r'(?<!_)_\((\s*".+?"\s*)\)', call, path.read_text(encoding="utf-8"), flags=re.DOTALL)
        (folder / f"{number}.py").write_text(patched, encoding="utf-8")
    files = [*folder.glob("*.py"), *ROOT.glob("*/Resources/UI/*.ui")]
    subprocess.run([QT_TOOLS / "pyside6-lupdate", *files, "-ts", folder / "all.ts"], check=True)
    return folder / "all.ts"


def test_each_text_is_extracted_in_the_context_in_which_it_is_looked_up(extracted):
    offered = {
        (context.findtext("name"), source.text)
        for context in ElementTree.parse(extracted).iter("context")
        for source in context.iter("source")
    }
    asked = {
        (getContext(path), *(each.value for each in call.args))[-2:]
        for path in SOURCES
        for call in filter(is_translation, ast.walk(ast.parse(path.read_bytes())))
    }
    assert ("explorer.section", "Plain bone") in asked
    assert asked - offered == set()


@pytest.mark.slow
def test_a_translated_panel_shows_no_english_and_works(extracted, toy_file, tmp_path):
    """In a process of its own, since Slicer installs its translators before it imports the modules."""
    document = ElementTree.parse(extracted)
    for message in document.iter("message"):
        message.find("translation").attrib.clear()
        message.find("translation").text = f"«{message.findtext('source')}»"
    document.write(tmp_path / "marked.ts", encoding="utf-8")
    subprocess.run([QT_TOOLS / "pyside6-lrelease", tmp_path / "marked.ts"], check=True)
    script = """
        import sys
        from pathlib import Path
        import host
        from host.finder import module_scripts
        from host.pythonqt import native
        from PySide6 import QtCore, QtWidgets

        app, translator = host.Application(Path("home").resolve()), QtCore.QTranslator()
        assert translator.load("marked.qm") and QtCore.QCoreApplication.installTranslator(translator)
        app.load_modules(module_scripts(Path(sys.argv[1])))
        panel = app.open_panel("SkullModel")
        panel.logic.open(sys.argv[2])
        panel.logic.pins.pin_landmark("nasion")
        panel.logic.plot_spectrum()
        for widget in native(panel.parent).findChildren(QtWidgets.QWidget):
            texts = [widget.toolTip(), widget.property("text") if widget.objectName() else ""]
            if isinstance(widget, QtWidgets.QComboBox):
                texts += map(widget.itemText, range(widget.count()))
            print(*map(ascii, texts), sep="\\n")
        app.close_panels()
    """
    command = [sys.executable, "-c", f"import sys; sys.path.append(sys.argv[3])\n{textwrap.dedent(script)}"]
    run = subprocess.run([*command, ROOT, toy_file, ROOT / "Testing"], cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode, "Traceback" in run.stderr) == (0, False), run.stderr
    texts = {text for text in map(ast.literal_eval, run.stdout.splitlines()) if text and re.search("[a-z]{2}", text)}
    assert "«Remaining variability (1 pinned)»" in texts
    assert {text for text in texts if "«" not in text} == {"chin", "left side", "nasion"}  # the model's own names
