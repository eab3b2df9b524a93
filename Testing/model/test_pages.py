"""The examples on kernels, processes and models run, and show everything that is public."""

import re
from pathlib import Path

import pytest

import cranioshape

PAGES = {
    "processes.md": ("cranioshape.gp.",),
    "models.md": ("cranioshape.model.", "cranioshape.geometry.alignment"),
}


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run_in_order_and_use_every_public_name(page):
    text = (Path(__file__).resolve().parents[2] / "docs" / page).read_text("utf-8")
    code = "\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))
    exec(compile(code, page, "exec"), {})
    public = {name for name in cranioshape.__all__ if getattr(cranioshape, name).__module__.startswith(PAGES[page])}
    assert public
    assert public - set(re.findall(r"cs\.(\w+)", code)) == set()
