"""Accuracy of `segment` on real and synthetic scans.

    python Testing/benchmarks/segmentation.py WORK_DIR [PART ...]

prints the tables of docs/benchmarks.md. WORK_DIR keeps the synthetic scans.
"""

import argparse
from functools import cache, partial
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from reconstruction import SHARED, VALIDATION, defective_and_implant
from scipy.spatial.transform import Rotation

import cranioshape
import measures
import scans
import segmentations as against
from cases import dice, like, moved, voxel_centres

T1S = ("pycortex", "fnndsc", "niivue", "colin27")
CUTS = ("hemicraniectomy", "bifrontal", "small", "skullfix")
model = cache(cranioshape.load_model)


def segment(image, **options):
    return cranioshape.segment(image, model=model(), **options)


def read(name):
    return sitk.ReadImage(SHARED / "data" / (f"ct/{name}.nrrd" if "_" in name else f"mr/{name}_T1.nii.gz"))


def kept(work, name, make):
    if not (file := work / f"{name}.nrrd").exists():
        sitk.WriteImage(make(), work / "unfinished.nrrd", useCompression=True, compressionLevel=1)
        (work / "unfinished.nrrd").replace(file)
    return sitk.ReadImage(file)


def table(header, rows):
    print("\n| " + " | ".join(header) + " |\n|" + " --- |" * len(header))
    for row in rows:
        print(
            "| "
            + " | ".join(f"{cell:.2f}" if isinstance(cell, float | np.floating) else str(cell) for cell in row)
            + " |",
            flush=True,
        )


def verdict(result):
    return f"`{result.status}`" + "".join(f", {hole['area_cm2']:g} cm²" for hole in result.report["defects"])


def copies(work):
    """Each flaw on each real T1, against the result on the scan as it is."""
    flaws = {
        "Turned by 35° and resampled": lambda image, _: scans.regridded(image, 1.0, turn=[25, -15, 20]),
        "5 mm axial slices": lambda image, _: scans.thick_sliced(image, 5, 2),
        "5 mm sagittal slices": lambda image, _: scans.thick_sliced(image, 5, 0),
        "Bias of 3 to 1": lambda image, _: scans.biased(image, 1),
        "7 % noise": lambda image, _: scans.noisy(image, 1),
        "Other contrast and scale": lambda image, _: like(
            image, scans.values_of(image).astype(np.float32) ** 0.75 / 9 - 2
        ),
        "Defaced": lambda image, first: scans.defaced(image, first.landmarks["nasion"]),
        "Cropped at the orbits": lambda image, first: image[:, :, index_of(image, first.landmarks["nasion"])[2] - 15 :],
    }
    found = {flaw: [] for flaw in flaws}
    for name in T1S:
        first = segment(image := sitk.DICOMOrient(read(name), "LPS"))
        for flaw, spoil in flaws.items():
            copy = spoil(image, first)
            shown = scans.defaced(image * 0 + 1, first.landmarks["nasion"] + [0, 4, 0]) if flaw == "Defaced" else None
            result, scanned = segment(copy), partial(inside, copy if flaw.startswith("Cropped") else image, shown=shown)
            surfaces = against.surface_of(first), against.surface_of(result)
            gaps = [against.apart(*surfaces, keep) for keep in (against.in_vault(first), scanned)]
            shifts = np.median(against.landmark_shifts(result, first))
            found[flaw].append([*gaps, shifts, result.status == "ok", len(result.report["defects"])])
            print(
                name, flaw, np.round(found[flaw][-1], 2), result.report["reasons"], result.report["defects"], flush=True
            )
    rows = (
        [flaw, *np.max(runs, axis=0)[:3], f"{np.sum(runs, axis=0)[3]:.0f} of {len(runs)}", int(np.sum(runs, axis=0)[4])]
        for flaw, runs in found.items()
    )
    table(["Copy", "Vault, mm", "Whole skull, mm", "Landmarks, mm", "`ok`", "False holes"], rows)


def index_of(image, point):
    return image.TransformPhysicalPointToIndex(point.tolist())


def inside(image, points, shown=None):
    """At least 3 mm within the scan, and in the part of it that is `shown`."""
    index = (points - image.GetOrigin()) @ np.linalg.inv(measures.index_to_world(image))
    margin = 3 / np.array(image.GetSpacing())
    within = ((index > margin) & (index < np.subtract(image.GetSize(), 1) - margin)).all(1)
    return within if shown is None else within & (measures.value_at(shown, points) > 0)


def synthetic_t1(work, number, skull):
    defective, implant = defective_and_implant(CUTS[number % len(CUTS)], skull, work)

    def make():
        ct, cavity = scans.ct_around(sitk.ReadImage(skull), defective, number, sunken=4.0 * (number % 3))
        return scans.mr_from(ct, cavity, number)

    return kept(work, f"t1_{skull.stem}", make), defective, implant


def synthetic(work):
    """T1 made from the validation skulls, each with a cut defect, against the CT's mask."""
    found = {"1 mm": [], "5 mm slices": []}
    for number, skull in enumerate(sorted(VALIDATION.glob("complete/*.nrrd"))):
        image, defective, implant = synthetic_t1(work, number, skull)
        truth = measures.mask_surface(defective)
        for kind, scan in zip(found, (image, scans.thick_sliced(image)), strict=True):
            result = segment(scan)
            vault, points = against.in_vault(result), result.surface.points[::23]
            near = measures.distance_to(truth, points) < 1.96 * result.point_arrays["sd_mm"][::23]
            centre = result.frankfort.inverse().apply([0, 0, 45])
            found[kind].append([
                against.apart(against.surface_of(result), truth, vault),
                100 * near[vault(points)].mean(),
                100 * near[~vault(points) & inside(defective, points)].mean(),
                100 * against.share_closed(result.mask(), defective, implant, centre),
                len(result.report["defects"]) == 1,
                result.status == "ok",
            ])  # fmt: skip
            print(
                skull.stem,
                kind,
                np.round(found[kind][-1], 2),
                result.report["reasons"],
                result.report["defects"],
                flush=True,
            )
    rows = (
        [
            kind,
            *np.mean(runs, axis=0)[:4],
            np.max(runs, axis=0)[3],
            *(f"{n:.0f} of {len(runs)}" for n in np.sum(runs, axis=0)[4:]),
        ]
        for kind, runs in found.items()
    )
    header = "Voxels", "Vault, mm", "In band: vault, %", "Rest, %", "Defect closed, %", "Worst", "One hole", "`ok`"
    table(header, rows)


def real_defect(work):
    """T1 made from the CT with a real defect, with several contrasts."""
    ct = read("frontal_defect")
    implant, first = cranioshape.reconstruct(ct, model=model()).implant_mask, segment(ct)
    centre, rows = first.frankfort.inverse().apply([0, 0, 45]), []
    fine = scans.regridded(ct, 1.0, outside=-1000)
    for seed in range(5):
        result = segment(kept(work, f"t1_frontal_{seed}", partial(scans.mr_from, fine, seed=seed)))
        gap = against.apart(against.surface_of(result), against.surface_of(first), against.in_vault(first))
        rows.append(
            [
                f"Synthetic T1, contrast {seed}",
                verdict(result),
                gap,
                100 * against.share_covered(result.mask(), implant),
                100 * against.share_closed(result.mask(), first.mask(), implant, centre),
            ]
        )
    table(
        ["Scan", "Result", "Vault from the CT's, mm", "Defect drawn as bone, %", "Defect closed, %"],
        [["CT", verdict(first), "", "", ""], *rows],
    )


def cut_t1s(work):
    """Round holes in real T1s: the bone that was found there is painted over with the brightness of scar."""
    found = {14: [], 30: [], 70: []}
    for name, way in zip(T1S, ([0.5, -0.7, 0.5], [-0.8, 0, 0.6], [0.4, 0.7, 0.6], [-0.3, -0.5, 0.8]), strict=True):
        first, values = segment(image := read(name)), scans.values_of(image)
        arms = first.frankfort.apply(voxel_centres(image)) - [0, 0, 45]
        along = arms @ way / np.linalg.norm(way)
        bone, white = (
            scans.values_of(first.mask()) > 0,
            np.quantile(values[np.abs(along - 45) + np.abs(arms).max(-1) < 48], 0.8),
        )
        for width in found:
            hole = bone & (along > 40) & ((arms**2).sum(-1) - along**2 < (width / 2) ** 2)
            result = segment(like(image, np.where(hole, 0.6 * white, values)))
            centre = first.frankfort.inverse().apply([0, 0, 45])
            found[width].append(
                100 * against.share_closed(result.mask(), like(image, bone & ~hole), like(image, hole), centre)
            )
    table(
        ["Hole, mm across", *(f"`{name}`, % closed" for name in T1S)],
        ([width, *shares] for width, shares in found.items()),
    )


def jaws(work):
    labels, rows = read("spl_labels"), []
    values = scans.values_of(labels)
    spine = like(labels, (values >= 11) & (values <= 17))
    for name, mask in (
        ("Skull and mandible", like(labels, np.isin(values, (10, 25)))),
        ("With the spine", like(labels, np.isin(values, (10, 25))) | spine),
    ):
        result = segment(mask)
        jaw = result.mask("mandible")
        scores = dice(result.mask() - jaw, labels == 10), dice(jaw, labels == 25)
        rows.append([name, *(f"{score:.3f}" for score in scores), 100 * against.share_covered(result.mask(), spine)])
    table(["Merged into one mask", "Skull, Dice", "Mandible, Dice", "Spine kept, %"], rows)


def cone_beams(work):
    rows = []
    for name in ("visible_human_female", "frontal_defect"):
        first = segment(ct := read(name))
        for seed, (centre, size) in enumerate(
            [((0, -30, 0), (230, 170)), ((0, -45, -20), (160, 130)), ((0, -55, -25), (120, 90))]
        ):
            scan = scans.cone_beam(ct, first.frankfort.inverse().apply(centre), *size, seed)
            try:
                result = segment(scan)
                score = dice(result.mask(), like(scan, against.on_grid(first.mask(), scan)) & (scan > 0))
                cells = verdict(result), f"{score:.3f}", np.median(against.landmark_shifts(result, first))
            except cranioshape.InputError:
                cells = "refused", "", ""
            rows.append([f"`{name}`", "{} x {}".format(*size), *cells])
    table(["CT", "Cylinder, mm", "Result", "Dice", "Landmarks, mm"], rows)


def hardware(work):
    rows = []
    for number, skull in enumerate(sorted(VALIDATION.glob("complete/*.nrrd"))[:4]):
        complete, kind = sitk.ReadImage(skull), CUTS[number]
        defective, implant = defective_and_implant(kind, skull, work)

        @cache
        def made(complete=complete, defective=defective, implant=implant, number=number):
            plain, _ = scans.ct_around(complete, defective, number, 0.6)
            return plain, *scans.with_mesh(plain, complete, implant, seed=number)

        plain, scan, mesh = (kept(work, f"mesh_{skull.stem}_{i}", lambda i=i: made()[i]) for i in range(3))
        for voxels, shrink in (("0.6", [1, 1, 1]), ("1.2 x 1.2 x 1.8", [2, 2, 3])):
            result = segment(image := sitk.BinShrink(scan, shrink))
            patches = [cranioshape.reconstruct(each, model=model()) for each in (image, sitk.BinShrink(plain, shrink))]
            shares = [100 * against.share_covered(mask, mesh) for mask in (result.mask("hardware"), result.mask())]
            rows.append(
                [
                    kind,
                    voxels,
                    *shares,
                    f"`{patches[0].status}`",
                    *(f"{dice(p.implant_mask, implant):.3f}" for p in patches),
                ]
            )
    table(
        ["Defect", "Voxels, mm", "Mesh as hardware, %", "As bone, %", "`reconstruct`", "Its Dice", "Without the mesh"],
        rows,
    )
    scan, *parts = scans.with_shunt_and_plate(*scans.ct_around(sitk.ReadImage(skull), spacing=0.6))
    result = segment(scan)
    shares = [
        [100 * against.share_covered(mask, part) for mask in (result.mask("hardware"), result.mask())] for part in parts
    ]
    table(["Object", "As hardware, %", "As bone, %"], [["Shunt", *shares[0]], ["Plate with screws", *shares[1]]])


def landmarks(work):
    """Each scan turned at random, and resampled onto an upright grid of other voxels."""
    rows, skulls = [], sorted(VALIDATION.glob("complete/*.nrrd"))[::4]
    groups = {
        "2 CTs": [(read(name), -1000, 0.8) for name in ("visible_human_female", "frontal_defect")],
        f"{len(skulls)} masks": [(sitk.Cast(sitk.ReadImage(file), sitk.sitkFloat32), 0, 0.7) for file in skulls],
        f"{len(T1S)} T1s": [(read(name), 0, 1.1) for name in T1S],
    }
    for group, images in groups.items():
        shifts, angles, volumes = [], [], []
        for seed, (image, outside, spacing) in enumerate(images):
            first, turn = segment(image), Rotation.random(rng=seed).as_matrix()
            corners = np.array([index_of(image, point) for point in first.surface.points[::500]])
            margin = (25 / np.array(image.GetSpacing())).astype(int)
            image = image[
                tuple(map(slice, (corners.min(0) - margin).clip(0).tolist(), (corners.max(0) + margin).tolist()))
            ]
            turned, motion = moved(image, turn, [30, -80, 200])
            result = segment(scans.regridded(turned, spacing, turn=[20, 25, -10], outside=outside))
            shifts.append(against.landmark_shifts(result, first, motion))
            angles.append(
                Rotation.from_matrix(result.frankfort.rotation @ turn @ first.frankfort.rotation.T).magnitude()
            )
            volumes.append(
                abs(result.report["intracranial_volume"]["cm3"] - first.report["intracranial_volume"]["cm3"])
            )
            print(
                group,
                shifts[-1].mean().round(2),
                shifts[-1].max().round(2),
                verdict(first),
                verdict(result),
                flush=True,
            )
        every = np.concatenate(shifts)
        rows.append([group, every.mean(), np.quantile(every, 0.95), every.max(), np.degrees(max(angles)), max(volumes)])
    table(["Scans", "Mean, mm", "95th percentile", "Worst", "Frankfort, worst °", "Volume, worst cm³"], rows)


def fragments(work):
    """Parts of the validation skulls, against the volume that each whole skull gives, and that against its voxels."""
    parts = {
        "Left half": lambda x, y, z: x > 6 * np.sin(y / 15),
        "Front half": lambda x, y, z: y < -10 + 6 * np.sin(z / 15),
        "Base, without the vault": lambda x, y, z: z < 35 + 6 * np.sin(y / 15),
        "Vault, without the base": lambda x, y, z: z > 25 + 6 * np.sin(y / 15),
    }
    found = {part: [] for part in ["Whole, against its voxels", *parts]}
    for skull in sorted(VALIDATION.glob("complete/*.nrrd"))[::2]:
        mask = scans.regridded(sitk.Cast(sitk.ReadImage(skull), sitk.sitkFloat32), 0.8, 8) > 0.5
        whole, bone = segment(mask), scans.values_of(mask) > 0
        own = whole.frankfort.apply(voxel_centres(mask)[bone]).T
        runs = {"Whole, against its voxels": (whole, scans.cavity_of(bone, mask).sum() * 0.8**3 / 1000)}
        for part, keep in parts.items():
            piece = bone.copy()
            piece[bone] = keep(*own)
            try:
                runs[part] = segment(like(mask, piece)), whole.report["intracranial_volume"]["cm3"]
            except cranioshape.InputError:
                print(skull.stem, part, "refused")
        for part, (result, truth) in runs.items():
            low, high = (volume := result.report["intracranial_volume"])["interval_cm3"]
            found[part].append([volume["cm3"] - truth, (high - low) / 2, low <= truth <= high, result.status == "ok"])
            print(skull.stem, part, np.round(found[part][-1]), result.report["reasons"], flush=True)
    rows = (
        [
            part,
            len(runs),
            *(
                f"{value:.0f}"
                for value in (np.abs(runs).mean(0)[0], np.mean(runs, axis=0)[1], *np.sum(runs, axis=0)[2:])
            ),
        ]
        for part, runs in found.items()
    )
    table(["Part", "Not refused", "Mean error, cm³", "Interval, ± cm³", "Inside it", "`ok`"], rows)


def refusals(work):
    t1, labels, ct = (
        read("colin27"),
        sitk.ReadImage(SHARED / "data/mr/colin27_labels.nii.gz"),
        read("visible_human_female"),
    )
    others = {
        "T2 from Colin27's labels": lambda: scans.as_t2(t1, labels),
        "T2 from `frontal_defect`": lambda: scans.mr_from(
            scans.regridded(read("frontal_defect"), 1.0, outside=-1000), weighting="T2"
        ),
        "Colin27's brain alone": lambda: scans.brain_only(t1, labels),
        "Thigh, T1": lambda: scans.limb("T1"),
        "Thigh, CT": lambda: scans.limb("CT"),
        "The Visible Human's neck and shoulders (real)": lambda: ct[:, :, :45],
        "The neck and mouth of `fnndsc` (real)": lambda: sitk.DICOMOrient(read("fnndsc"), "LPS")[:, :, :55],
        "The spine, ribs and muscles of `spl_labels` (real)": lambda: (
            (spl := read("spl_labels")) * sitk.Cast((spl != 10) & (spl != 25), spl.GetPixelID())
        ),
    }
    rows = []
    for name, make in others.items():
        try:
            rows.append([name, verdict(segment(make()))])
        except cranioshape.InputError as error:
            rows.append([name, str(error).split(". ")[0]])
    table(["Input", "Answer"], rows)


PARTS = copies, synthetic, real_defect, cut_t1s, jaws, cone_beams, hardware, landmarks, fragments, refusals


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(part.__name__ for part in PARTS))
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    for part in PARTS:
        if not args.parts or part.__name__ in args.parts:
            part(args.work.resolve())


if __name__ == "__main__":
    main()
