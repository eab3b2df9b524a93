"""The examples of docs/exchange.md run."""

import re
import shlex
from pathlib import Path

import pytest

from cranioshape.cli.main import main

PAGE = (Path(__file__).resolve().parents[2] / "docs/exchange.md").read_text("utf-8")


@pytest.mark.filterwarnings("ignore:The modes")
@pytest.mark.parametrize("number", range(PAGE.count("```python")))
def test_the_python_examples_run(number, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(PAGE.split("```python")[number + 1].partition("```")[0], {})
    assert capsys.readouterr().out


def test_the_commands_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in re.findall(r"^cranioshape (.*)", PAGE, re.MULTILINE):
        assert main(shlex.split(line, comments=True)) == 0
    assert (tmp_path / "skull.ply").exists()
