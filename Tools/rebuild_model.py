"""Rebuild the skull model that ships with the package.

    python Tools/rebuild_model.py DATA CACHE

DATA holds `reference_bones/bones` and `skullfix/train/{complete,partial}`; nothing else in it is read.
Registrations are kept in CACHE, so a stopped run resumes. Empty it after a change to the registration.
"""

import argparse
import logging
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "SkullModel"))

from cranioshape.head.reference import make_reference
from cranioshape.io.meshes import read_mesh
from cranioshape.io.models import DEFAULT_MODEL, save_model
from cranioshape.workflows.population import register_population
from cranioshape.workflows.training import learn_model

INFO = {
    "name": "CranioShape cranium",
    "population": "Patients in India scanned for head trauma or stroke (SkullFix, from CQ500); age and sex unknown.",
    "terms": "CC BY-NC-SA 4.0: non-commercial use, with credit, shared alike.",
    "credits": [
        "SkullFix: Kodym, Li, Pepe, Gsaxner, Chilamkurthy, Egger and Španěl, Data in Brief 35:106902 (2021); "
        "from CQ500 (qure.ai). CC BY-NC-SA 4.0.",
        "BodyParts3D, © The Database Center for Life Science licensed under CC Attribution 4.0 International.",
    ],
    "labels": "Landmarks and the regions on the mesh are model-labelled.",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=DEFAULT_MODEL)
    parser.add_argument("--hold-out", nargs="+", default=[], metavar="ID", help="skulls to leave out of the statistics")
    args = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    files = [
        f for part in ("complete", "partial") for f in sorted((args.data / "skullfix/train" / part).glob("*.nrrd"))
    ]
    if not files:
        parser.error(f"{args.data} has no skullfix/train")
    reference = make_reference(
        {f.stem: read_mesh(f) for f in sorted((args.data / "reference_bones/bones").glob("*.obj"))}
    )
    subjects = zip(files, register_population(reference, files, args.cache), strict=True)
    model = learn_model(reference, [s for file, s in subjects if file.stem not in args.hold_out], INFO)
    save_model(args.output, model, compact=True)


if __name__ == "__main__":
    main()
