"""Write docs/commands.md from the command line's own help.

python Tools/commands.py
"""

import argparse
from pathlib import Path

from cranioshape.cli.main import parser

PAGE = Path(__file__).resolve().parents[1] / "docs/commands.md"
_HEAD = """# Command reference

`python Tools/commands.py` writes this page from what `cranioshape COMMAND --help` prints.
The exit code is 0 for a result, 2 for bad input or a file that cannot be written, 3 for an unreliable result,
and 130 after Ctrl-C.
"""


def page() -> str:
    (commands,) = (action for action in parser()._actions if isinstance(action, argparse._SubParsersAction))
    lines = [_HEAD]
    for entry in commands._choices_actions:
        command, purpose = commands.choices[entry.dest], str(entry.help)
        lines += [f"## {entry.dest}", "", f"{purpose[0].upper()}{purpose[1:]}. {command.description or ''}".strip(), ""]
        lines += ["| Argument | Meaning |", "|---|---|"]
        lines += [
            f"| {_written(action)} | {_meaning(action)} |" for action in command._actions if action.dest != "help"
        ]
        lines += ["", *(f"{group.description}\n" for group in command._action_groups if group.description)]
    return "\n".join(lines)


def _written(action: argparse.Action) -> str:
    value = ",".join(map(str, action.choices)) if action.choices else action.metavar or action.dest.upper()
    value = " ".join(value) if isinstance(value, tuple) else value + "..." * (action.nargs in ("+", "*"))
    words = [*action.option_strings[-1:], *[value] * (action.nargs != 0)]
    return f"`{' '.join(words)}`".replace("|", "\\|") + " (required)" * (
        action.required and bool(action.option_strings)
    )


def _meaning(action: argparse.Action) -> str:
    return (action.help or "") % vars(action)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
