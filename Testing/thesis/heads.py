"""The experiments in 3D: two T1s (figure 4.12) and a nose (figure 6.9)."""

import numpy as np
import SimpleITK as sitk
from matplotlib.collections import PolyCollection
from scipy.spatial.transform import Rotation

import cranioshape
import measures
from cranioshape.io.meshes import read_mesh
from thesis.experiment import Experiment, panels

# Model-labelled, to about 2 mm, in LPS: on colin27_T1 and on pycortex_T1.
GIVEN = {
    "right eye": ((-35, -62, -38), (-36, -100, -28)),
    "left eye": ((35, -62, -38), (33, -101, -28)),
    "genu": ((0, -36, 3), (0, -65, 8)),
    "splenium": ((0, 36, 20), (0, 7, 7)),
}
WITHHELD = {
    "pons": ((0, 11, -35), (-1, -32, -28)),
    "fastigium": ((0, 48, -32), (0, 7, -41)),
    "pituitary": ((0, -6, -29), (0, -46, -24)),
}
SKIN_VERTICES = 11248


def two_t1s(data):
    """It has no figure, because the scans show real people."""
    source, target = (sitk.ReadImage(data / f"mr/{name}_T1.nii.gz") for name in ("colin27", "pycortex"))
    given, withheld = (np.swapaxes(list(points.values()), 0, 1).astype(float) for points in (GIVEN, WITHHELD))
    result, rigid = cranioshape.register(source, target, landmarks=tuple(given)), cranioshape.align(*given)
    brain = np.random.default_rng(0).uniform(-1, 1, (40_000, 3))
    brain = brain[np.linalg.norm(brain, axis=1) < 1] * (68, 85, 62) + (0, 16, 15)
    findings = {"folded voxels": result.report["folding"]["folded_voxels"]}
    for name, move in (("rigid", rigid.apply), ("registered", result.warp)):
        values = measures.value_at(source, brain, 1), measures.value_at(target, move(brain), 1)
        findings[f"correlation in the brain, {name}"] = np.corrcoef(values)[0, 1]
        for kind, (here, there) in (("given", given), ("withheld", withheld)):
            findings[f"{kind} landmarks, {name}"] = np.linalg.norm(move(here) - there, axis=1).mean()
    return Experiment(findings, None)


def face_model(data):
    """ICT FaceKit's skin, and the place of its nose."""
    with np.load(data / "face/ict_facekit/identity_mm.npz") as kit:
        head = cranioshape.Surface(kit["mean"].astype(float), kit["triangles"])
        skin = head.part(np.arange(len(head.points)) < SKIN_VERTICES)
        basis = np.moveaxis(kit["modes"][:, :SKIN_VERTICES], 0, -1).astype(np.float32, order="C")
        return cranioshape.ShapeModel(skin.cells, cranioshape.LowRankProcess(skin.points, basis)), kit["landmarks68"][
            30
        ]


def nose(data):
    """On a synthetic face from all 100 modes, completed with 50; and with all, on another population's mean."""
    (model, tip), foreign = face_model(data), read_mesh(data / "face/bielefeld_mean/skin.ply")
    turn, findings = cranioshape.Pose(Rotation.from_rotvec([0.4, 2.0, -0.7]).as_matrix(), np.array([50, 0, 90])), {}
    cases = {
        "foreign": (foreign, foreign.points[:, 2].argmax(), model),
        "synthetic": (model.sample(np.random.default_rng(2)), tip, model.truncated(50)),
    }
    for name, (face, at, prior) in cases.items():
        removed = np.linalg.norm((face.points - face.points[at] + (0, -8, 10)) / (24, 32, 30), axis=1) < 1
        partial = face.part(~removed)
        result = cranioshape.complete(partial.moved_to(turn.apply(partial.points)), model=prior)
        shapes = {"mean face": result.fit.pose.apply(model.mean.points), "completed": result.surface.points}
        for kind, points in shapes.items():
            errors = measures.distance_to((points, model.cells), turn.apply(face.points[removed]))
            findings[f"{name} nose, {kind}"] = np.average(errors, weights=face.areas[removed])
    posterior = result.posterior.moved(turn.inverse())
    around = (np.linalg.norm(face.points - face.points[tip], axis=1) < 55) & ~result.missing
    modes = [posterior.focused(removed).mode(0, sd) for sd in (-3, 3)]
    moves = np.abs(((modes[1].points - posterior.mean.points) * posterior.mean.normals).sum(1))
    findings["share of the nose found missing"] = np.average(result.missing[removed], weights=face.areas[removed])
    findings |= {"main mode at the nose": moves[removed].mean(), "main mode around it": moves[around].mean()}

    def draw(figure):
        titles = ["Synthetic face", "Without its nose", "Completed", "Main mode, -3 SD", "+3 SD"]
        for ax, each in zip(panels(figure, titles, 2.9, 2.2), (face, partial, posterior.mean, *modes), strict=True):
            _draw_face(ax, each)

    return Experiment(findings, draw)


def _draw_face(ax, face):
    face = face.moved_to(face.points @ Rotation.from_rotvec([0, 0.9, 0]).as_matrix().T)
    order = np.argsort(face.points[face.cells, 2].mean(1))
    light = face.normals[face.cells[order]].mean(1) @ (0.2, 0.4, 0.89)
    shades = np.outer(0.25 + 0.7 * light.clip(0), (1, 0.93, 0.85))
    ax.add_collection(PolyCollection(face.points[face.cells[order], :2], facecolors=shades, antialiased=False))
    ax.set(xlim=(-30, 125), ylim=(-100, 100), aspect=1)
    ax.set_axis_off()
