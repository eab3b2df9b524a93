"""Write the repository's public address into the catalog entry and CMakeLists.txt, where the catalog reads it.

    python3 Tools/set_address.py URL [--revision BRANCH]

The icon and the screenshots get addresses of the form URL/raw/BRANCH/PATH.
"""

import argparse
import json
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def set_address(root: Path, url: str, revision: str) -> list[Path]:
    """Returns the files that it wrote."""
    home = url.rstrip("/").removesuffix(".git")
    if not re.fullmatch(r"https://[\w.:-]+(/[\w.~-]+)+", home):
        raise SystemExit(f"{url} is not a repository's public page. Give https://HOST/OWNER/NAME, with no password.")
    if not re.fullmatch(r"[\w./-]+", revision):
        raise SystemExit(f"{revision!r} is not the name of a branch or a tag.")
    resources = f"{home}/raw/{revision}/Resources"
    screenshots = sorted(file.name for file in root.glob("Resources/Screenshots/*.png"))
    addresses = {
        "HOMEPAGE": home,
        "ICONURL": f"{resources}/CranioShape.png",
        "SCREENSHOTURLS": " ".join(f"{resources}/Screenshots/{name}" for name in screenshots),
    }
    cmake, catalog = root / "CMakeLists.txt", root / "Resources/CranioShape.json"
    text = cmake.read_text(encoding="utf-8")
    for name, address in addresses.items():
        text = re.sub(rf'(?<=set\(EXTENSION_{name} ")[^"]*', address, text)
    entry = json.loads(catalog.read_bytes()) | {"scm_url": f"{home}.git", "scm_revision": revision}
    cmake.write_text(text, encoding="utf-8", newline="\n")
    catalog.write_text(json.dumps(entry, indent=2) + "\n", encoding="utf-8", newline="\n")
    return [cmake, catalog]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("url", metavar="URL", help="the repository's page")
    parser.add_argument("--revision", default="main", metavar="BRANCH", help="what the catalog builds (default: main)")
    arguments = parser.parse_args()
    print(*set_address(ROOT, arguments.url, arguments.revision), sep="\n")


if __name__ == "__main__":
    main()
