"""Defects of the face and the jaw against mirroring, displaced pieces and fragments, on bone outside the model.

    python Testing/benchmarks/craniofacial.py WORK_DIR [KIND ...]

prints the tables of docs/benchmarks.md. The cases and the peer's results are kept in WORK_DIR; ours are kept apart by
the package's source, as in reconstruction.py.
"""

import argparse
import gzip
import pickle
import sys
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import SimpleITK as sitk
from reconstruction import SHARED, VALIDATION, defective_and_implant, kept_row, print_table, results_folder
from scipy.spatial.transform import Rotation

import cranioshape
import cuts
import measures
import mirroring
from cases import dice, scaled

SKULLS, JAWS = sorted(VALIDATION.glob("complete/*.nrrd")), sorted(SHARED.glob("data/mandibles/validation/*.nrrd"))
SIDES, SHARES = ("left", "right"), {"10 %": 0.1, "25 %": 0.25, "50 %": 0.5}
LANDMARKED = "10 %, with landmarks"


class Bench:
    def __init__(self, work):
        self.work, self.model, self.results = work, cranioshape.load_model(), results_folder(work)

    def kept(self, name, make):
        file = self.work / "cases" / f"{name}.pickle.gz"
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(gzip.compress(pickle.dumps(make()), 1))
        return pickle.loads(gzip.decompress(file.read_bytes()))

    def row(self, name, measure, *arguments):
        row = kept_row(self.results, name, measure, *arguments)
        print(
            name, {k: round(v, 2) if isinstance(v, float) else v for k, v in row.items()}, file=sys.stderr, flush=True
        )
        return row

    def segmented(self, file):
        def make():
            found = cranioshape.segment(file, model=self.model)
            return SimpleNamespace(**{k: getattr(found, k) for k in ("labels", "landmarks", "frankfort", "report")})

        return self.kept(f"segmented-{file.stem}", make)

    @cache  # noqa: B019  (there is one bench)
    def holding(self, landmark):
        """The skulls whose scan shows this landmark on both sides, at least 3 mm inside its lower end."""

        def holds(file):
            found = self.segmented(file)
            labels = sitk.GetArrayViewFromImage(found.labels)
            lowest = np.flatnonzero(labels.any((1, 2)))[0] + 3 / found.labels.GetSpacing()[2]
            points = [point for name, point in found.landmarks.items() if name.startswith(landmark)]
            return all(found.labels.TransformPhysicalPointToContinuousIndex(p.tolist())[2] > lowest for p in points)

        return [file for file in SKULLS if self.kept(f"holds-{landmark}-{file.stem}", lambda file=file: holds(file))]

    def face_case(self, kind, file, side):
        def make():
            whole, found = sitk.ReadImage(file) != 0, self.segmented(file)
            if kind == "hemicraniectomy":
                cut = cuts.Cut(*(mask != 0 for mask in defective_and_implant(kind, file, self.work)), {})
            else:
                cut = getattr(cuts, kind)(whole, found, side)
            plane = found.report["midsagittal_plane"]
            return self._case(cut, (np.array(plane["point_lps_mm"]), np.array(plane["normal"])))

        return self.kept(f"{kind}-{file.stem}-{side}", make)

    def jaw_case(self, kind, file, side):
        def make():
            whole = sitk.ReadImage(file) != 0
            whole = measures.crop_around(whole, measures.voxels_of(whole), 40)
            marks = cranioshape.reconstruct(whole, model=self.model).plan.landmarks
            left, right = marks["gonion_left"], marks["gonion_right"]
            case = self._case(cuts.jaw_segment(whole, marks, kind, side), ((left + right) / 2, cuts.unit(left - right)))
            case.marks = marks
            return case

        return self.kept(f"{kind}-{file.stem}-{side}", make)

    def _case(self, cut, across):
        """The peer starts from the whole bone's midplane, and is cut to the true defect. Neither is known to ours."""
        gap = measures.Gap(cut.left, cut.taken)
        images = mirroring.mirrored(measures.mask_surface(cut.left), across, gap.points)
        return SimpleNamespace(cut=cut, gap=gap, across=across, mirror=[gap.errors(image) for image in images])

    def measure(self, case, only_bone=False, left=None):
        result = cranioshape.reconstruct(case.cut.left if left is None else left, model=self.model, **case.cut.given)
        row = {"status": result.status, "implants": len(result.implants), "moves": result.report["fragments"]}
        row["mirror"] = [errors[0] if only_bone else float(np.mean(errors)) for errors in case.mirror]
        if result.implants:
            predicted = result.point_arrays["missing"] == 1
            surface, sd = result.skull.part(predicted), result.point_arrays["sd_mm"][predicted]
            errors = case.gap.errors((surface.points, surface.cells), anywhere=True)
            row["error"] = errors[0] if only_bone else float(np.mean(errors))
            row["coverage"] = case.gap.coverage((surface.points, surface.cells), sd, only_bone)
            row["dice"] = dice(result.implant_mask, case.cut.taken)
        return row

    def face(self, kind, file, side):
        return self.measure(self.face_case(kind, file, side), only_bone=kind == "orbital_floor")

    def jaw(self, kind, file, side):
        return self.measure(self.jaw_case(kind, file, side))

    def turned_jaw(self, kind, file, side):
        case = self.jaw_case(kind, file, side)
        left, _, pose = cuts.with_stump_turned(case.cut, case.marks, side, 2 * JAWS.index(file) + SIDES.index(side))
        images = mirroring.mirrored(measures.mask_surface(left), case.across, case.gap.points)
        case.mirror = [case.gap.errors(image) for image in images]
        row = self.measure(case, left=left)
        return row | _left_over(row["moves"], pose)

    def displaced(self, file, side):
        cut = self.face_case("zygoma", file, side).cut
        centre, seed = measures.voxels_of(cut.taken).mean(0), 2 * int(file.stem) + SIDES.index(side)
        broken, piece, pose = cuts.turned(cut.left | cut.taken, cut.taken, 10, 5, centre, seed)
        result = cranioshape.reconstruct(broken, model=self.model, displaced=piece)
        return {"status": result.status} | _left_over(result.report["fragments"], pose)

    def fragment(self, file, name):
        found = self.segmented(file)
        table = self.kept(f"table-{file.stem}", lambda: cuts.outer_table(sitk.ReadImage(file) != 0, found))
        share = SHARES.get(name, 0.1)
        piece, pose = cuts.fragment(table, share, int(file.stem) + int(1000 * share))
        given = cuts.landmarks_near(piece, pose, found.landmarks, int(file.stem)) if name == LANDMARKED else None
        result = cranioshape.reconstruct(piece, model=self.model, landmarks=given)
        (completion,), (part,) = result.plan.completions, result.plan.parts
        # The outer table of the vault, where the scan of the whole skull has it.
        vault = (part.anatomy.wall & ~part.anatomy.inner & (part.model.mean.points[:, 2] > -35))[completion.beyond]
        points, sd = pose.inverse().apply(completion.surface.points[vault]), completion.sd[vault]
        scanned = cuts.Grid.of(found.labels).holds(points) & (found.frankfort.apply(points)[:, 2] > 0)
        errors = measures.distance_to((table.points, table.cells), points[scanned])
        (low, high), true = result.report["intracranial_volume"]["interval_cm3"], found.report["intracranial_volume"]
        return {
            "status": result.status,
            "asks": any("more than one pose" in reason for reason in result.report["reasons"]),
            "error": float(errors.mean()),
            "coverage": float(np.mean(errors <= 1.96 * sd[scanned])),
            "volume_held": low <= true["cm3"] <= high,
            "volume_error": abs((low + high) / 2 - true["cm3"]),
            "volume_reach": (high - low) / 2,
        }

    def odd(self, file, kind):
        image = sitk.ReadImage(file.parents[1] / "defective" / file.name)
        image = scaled(image, 0.8) if kind == "scaled to 0.8" else cuts.skewed(image, 0.25)
        try:
            return {"status": cranioshape.reconstruct(image, model=self.model).status}
        except cranioshape.InputError:
            return {"status": "refused"}


def _left_over(moves, pose):
    if not moves:
        return {}
    (move,), back = moves, np.array(moves[0]["matrix_lps"])
    centre = np.array(move["centre_lps_mm"])
    return {
        "moves": 1,
        "shift": float(np.linalg.norm(back[:3, :3] @ centre + back[:3, 3] - pose.inverse().apply(centre))),
        "turn": float(np.degrees(Rotation.from_matrix(back[:3, :3] @ pose.rotation).magnitude())),
        "shift_sd": move["shift_sd_mm"],
        "turn_sd": move["turn_sd_degrees"],
    }


def column(rows, name):
    return np.array([row[name] for row in rows if name in row], float)


def ok(rows):
    return f"{sum(row['status'] == 'ok' for row in rows)} of {len(rows)}"


def defects(rows):
    made = [row for row in rows if "error" in row]
    mirror = column(made, "mirror")
    best = mirror[:, mirror.mean(0).argmin()]
    return {
        "`ok`": ok(rows),
        "With an implant": str(len(made)),
        "Error, mm": f"{column(made, 'error').mean():.2f} ({column(made, 'error').max():.2f})",
        "Mirroring, mm": f"{best.mean():.2f} ({best.max():.2f})",
        "Ours better": f"{(column(made, 'error') < best).sum()} of {len(made)}",
        "Dice": f"{column(made, 'dice').mean():.2f}",
        "In band, %": f"{100 * column(made, 'coverage').mean():.1f}",
    }


def moves(rows):
    def rms(name):
        return f"{np.sqrt((column(rows, name) ** 2).mean()):.1f}"

    return {
        "`ok`": ok(rows),
        "Moved": str(len(column(rows, "turn"))),
        "Shift left, mm": rms("shift"),
        "Its SD": rms("shift_sd"),
        "Turn left, degrees": rms("turn"),
        "Its SD ": rms("turn_sd"),
    }


def fragments(rows):
    settled = [row for row in rows if not row["asks"]]
    return {
        "Asks for landmarks": f"{len(rows) - len(settled)} of {len(rows)}",
        "Error, mm": f"{column(rows, 'error').mean():.1f} ({column(rows, 'error').max():.1f})",
        "Where it does not ask": f"{column(settled, 'error').mean():.1f} ({column(settled, 'error').max():.1f})",
        "In band, %": f"{100 * column(rows, 'coverage').mean():.1f}",
        "Volume in interval": f"{column(rows, 'volume_held').sum():.0f} of {len(rows)}",
        "Its error, cm³": f"{column(rows, 'volume_error').mean():.0f}",
        "Its reach, cm³": f"{column(rows, 'volume_reach').mean():.0f}",
    }


def statuses(rows):
    return {status: str(sum(row["status"] == status for row in rows)) for status in ("unreliable", "refused", "ok")}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("kinds", nargs="*", help="words of the rows to measure (default: all)")
    args = parser.parse_args()
    bench = Bench(args.work)

    def both(files):
        return [(file, side) for file in files for side in SIDES]

    def one(files):
        return [(file, SIDES[number % 2]) for number, file in enumerate(files)]

    jaws = [(kind, *each) for kind in ("body", "angle") for each in both(JAWS)]
    plan = {
        "zygoma": ([defects], bench.face, lambda: [("zygoma", *e) for e in both(bench.holding("zygomaxillare"))]),
        "orbital floor": (
            [defects],
            bench.face,
            lambda: [("orbital_floor", *e) for e in both(bench.holding("zygomaxillare"))],
        ),
        "midface": ([defects], bench.face, lambda: [("midface", *e) for e in both(bench.holding("acanthion"))]),
        "hemicraniectomy": ([defects], bench.face, lambda: [("hemicraniectomy", file, "") for file in SKULLS[::2]]),
        "jaw's body": ([defects], bench.jaw, lambda: jaws[: len(jaws) // 2]),
        "jaw's angle": ([defects], bench.jaw, lambda: jaws[len(jaws) // 2 :]),
        "jaw's body, stump turned": ([defects, moves], bench.turned_jaw, lambda: jaws[: len(jaws) // 2]),
        "jaw's angle, stump turned": ([defects, moves], bench.turned_jaw, lambda: jaws[len(jaws) // 2 :]),
        "jaw's side with its condyle": ([defects], bench.jaw, lambda: [("side", *each) for each in both(JAWS)]),
        "displaced zygoma": ([moves], bench.displaced, lambda: one(bench.holding("zygomaxillare"))),
    }
    for name in [*SHARES, LANDMARKED]:
        plan[f"fragment of {name}"] = [fragments], bench.fragment, lambda name=name: [(file, name) for file in SKULLS]
    for name in ("scaled to 0.8", "skewed"):
        plan[name] = [statuses], bench.odd, lambda name=name: [(file, name) for file in SKULLS]
    tables = {table: {} for table in (defects, moves, fragments, statuses)}
    for name, (shown, measure, cases) in plan.items():
        if not args.kinds or any(word in name for word in args.kinds):
            labels = [" ".join([name, *(getattr(part, "stem", part) for part in case)]) for case in cases()]
            rows = [bench.row(label, measure, *case) for label, case in zip(labels, cases(), strict=True)]
            for table in shown:
                tables[table][name] = rows
    for table, rows in tables.items():
        print_table(table, rows)


if __name__ == "__main__":
    main()
