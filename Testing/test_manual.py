"""The manual's examples run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest
import SimpleITK as sitk

ROOT = Path(__file__).resolve().parents[1]


@pytest.mark.parametrize("page", ["reconstruct.md", "model.md"])
def test_the_python_examples_run(page, synthetic, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    sitk.WriteImage(synthetic.defective, "skull.nrrd")
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL):
        exec(example, {})
    assert capsys.readouterr().out


def test_the_model_page_names_every_landmark(model):
    table = (ROOT / "docs/model.md").read_text("utf-8").split("| Names |")[1].split("##")[0]
    assert set(re.findall(r"`(\w+)`", table)) == set(model.landmarks)


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
