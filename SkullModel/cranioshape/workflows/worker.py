"""A reconstruction in a child process. Its working folder holds all that passes between it and its parent.

The parent writes `REQUEST` and the input. The child adds lines to `PROGRESS`, saves into `RESULT`, and writes
`OUTCOME` last. Only that file counts as an answer: Slicer starts the child through a launcher, whose exit code
need not be the child's.
"""

import json
import traceback
from pathlib import Path

import cranioshape
from cranioshape.errors import InputError

REQUEST = "request.json"
PROGRESS = "progress.jsonl"
OUTCOME = "outcome.json"
RESULT = "result"
CONFIRMED_RESULT = "confirmed"


def main() -> None:
    """Answer the request in the working folder: `source` (a path), `model` (a path or null) and `landmarks`."""
    outcome: dict[str, str] = {}
    try:
        _reconstruct()
    except InputError as error:
        outcome = {"input_error": str(error)}
    except Exception as error:  # noqa: BLE001  (whatever it is, the parent must show it)
        traceback.print_exc()
        outcome = {"failure": traceback.format_exception_only(error)[-1].strip()}
    Path(OUTCOME).write_text(json.dumps(outcome), encoding="utf-8")


def _reconstruct() -> None:
    request = json.loads(Path(REQUEST).read_text(encoding="utf-8"))
    result = cranioshape.reconstruct(
        Path(request["source"]),
        model=Path(request["model"]) if request["model"] else None,
        landmarks=request["landmarks"] or None,
        progress=_report,
    )
    result.save(Path(RESULT))
    if result.status == "unreliable":
        # The user decides after this process has gone, so both answers are prepared.
        result.save(Path(CONFIRMED_RESULT), confirm=True)


def _report(fraction: float, message: str) -> None:
    with Path(PROGRESS).open("a", encoding="utf-8") as file:
        file.write(json.dumps([float(fraction), message]) + "\n")
