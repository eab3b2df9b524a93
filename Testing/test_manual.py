"""The manual's examples run, and its links lead somewhere."""

import ast
import pkgutil
import re
import runpy
import shlex
from inspect import signature
from pathlib import Path

import pytest
import SimpleITK as sitk

import cranioshape
from cranioshape.cli.main import main

ROOT = Path(__file__).resolve().parents[1]
PAGES = {page.name: page.read_text("utf-8") for page in sorted(ROOT.glob("docs/*.md")) if page.name != "slicer.md"}
SLOW = "building.md", "face.md", "face_training.md", "implant.md", "planning.md", "registration.md", "segment.md"


def examples(text, language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL))


@pytest.mark.filterwarnings("ignore:The modes")
@pytest.mark.parametrize(
    "page",
    [
        pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW))
        for name, text in PAGES.items()
        if examples(text, "python")
    ],
)
def test_the_examples_run_in_order(page, synthetic, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    sitk.WriteImage(synthetic.defective, "skull.nrrd")
    exec(compile(examples(PAGES[page], "python"), page, "exec"), {})
    assert capsys.readouterr().out
    for line in re.findall(r"^cranioshape (.*)", examples(PAGES[page], "sh"), re.MULTILINE):
        assert main(shlex.split(line, comments=True)) == 0


def test_every_public_name_is_in_an_example():
    shown = re.findall(r"(?:cs|cranioshape)\.(\w+)", examples("".join(PAGES.values()), "python"))
    assert set(cranioshape.__all__) - set(shown) == set()


def test_the_model_page_names_every_landmark(skull):
    table = (ROOT / "docs/model.md").read_text("utf-8").split("| Names |")[1].split("##")[0]
    assert set(re.findall(r"`(\w+)`", table)) == {re.sub("_left|_right", "", name) for name in skull.landmarks}


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_command_reference_is_current():
    assert runpy.run_path(ROOT / "Tools/commands.py")["page"]() == PAGES["commands.md"]


def test_each_method_of_the_thesis_leads_to_a_function():
    table = PAGES["thesis.md"].split("| Function |")[1].split("##")[0]
    entries = re.findall(r"`([\w.]+)(?:\((\w+)=\))?`", table)
    assert len(entries) == table.count("`") / 2 > 40
    for name, option in entries:
        function = pkgutil.resolve_name(f"cranioshape.{name}")
        assert not option or option in signature(function).parameters


def test_troubleshooting_quotes_messages_that_exist():
    trees = [ast.parse(file.read_bytes()) for file in ROOT.glob("SkullModel/cranioshape/**/*.py")]
    said = "\n".join(str(node.value) for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant))
    headings = re.findall(r"^### (.*)", PAGES["troubleshooting.md"], re.MULTILINE)
    assert headings
    assert [heading for heading in headings if heading not in said] == []


def test_a_measured_table_replaces_only_its_own():
    old, other, new = (f"| Cases | s |\n| --- | --- |\n| {row} |\n" for row in ("a | 1", "b | 1", "a | 2"))
    spliced = runpy.run_path(ROOT / "Tools/regenerate.py")["spliced"]
    assert spliced(f"Text\n\n{other}\n{old}", f"noise\n{new}") == (f"Text\n\n{other}\n{new}", [])
    assert spliced(other, new) == (other, ["| Cases | s |  a "])
