"""Files as one text, which a text node can hold. The worker packs those that are large, so this needs no Slicer."""

import base64
import json
from collections.abc import Mapping, Sequence


def packed(files: Mapping[str, bytes]) -> str:
    return json.dumps({file: base64.b64encode(content).decode() for file, content in files.items()})


def unpacked(text: str, names: Sequence[str]) -> dict[str, bytes]:
    """Those of the `names` that the text holds. A scene may come from anyone, so it does not get to name files."""
    held = json.loads(text)
    return {name: base64.b64decode(held[name]) for name in names if name in held}
