"""Rebuild the skull model that ships with the package.

    python Tools/rebuild_model.py DATA WORK

DATA holds `reference_bones/bones`, `skullfix/train/{complete,partial}` and `mandibles/train`; nothing else in it is
read. This is `cranioshape build` into WORK/skull.npz, and then a compact copy with the data's credits.
"""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "SkullModel"))

from cranioshape.cli.main import main as cranioshape
from cranioshape.io.models import DEFAULT_MODEL, load_model, save_model

FOLDERS = ("skullfix/train/complete", "skullfix/train/partial", "mandibles/train")
CARD = {
    "name": "CranioShape skull",
    "population": "Crania: patients in India scanned for head trauma or stroke (SkullFix, from CQ500). Mandibles: "
    "other patients, with cancer of the head and neck (TCIA). Age and sex are unknown.",
    "terms": "CC BY-NC-SA 4.0: non-commercial use, with credit, shared alike.",
    "credits": [
        "SkullFix: Kodym, Li, Pepe, Gsaxner, Chilamkurthy, Egger and Španěl, Data in Brief 35:106902 (2021); "
        "from CQ500 (qure.ai). CC BY-NC-SA 4.0.",
        "Mandibles: Nikolov et al., arXiv:1809.04430 (deepmind/tcia-ct-scan-dataset), drawn by its radiographers and "
        "oncologists on TCIA scans. CC BY 4.0.",
        "BodyParts3D, © The Database Center for Life Science licensed under CC Attribution 4.0 International.",
    ],
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    args = parser.parse_args()
    built, folders = args.work / "skull.npz", [args.data / folder for folder in FOLDERS]
    arguments = ["build", *folders, "-o", built, "--reference", args.data / "reference_bones/bones"]
    if code := cranioshape(list(map(str, arguments))):
        return code
    model = load_model(built)
    save_model(DEFAULT_MODEL, model.joint.whole(model.info | CARD), compact=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
