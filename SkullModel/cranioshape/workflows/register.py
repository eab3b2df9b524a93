"""Registering one mesh, mask or image to another."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import SimpleITK as sitk

from cranioshape.checks import require_choice, require_count, require_kind, require_not_negative
from cranioshape.errors import InputError
from cranioshape.fitting.landmarks import LandmarkPairs
from cranioshape.fitting.matching import Loss
from cranioshape.fitting.nonrigid import RANK, Pair, default_kernel, solve
from cranioshape.fitting.pairs import ImagePair, SurfacePair
from cranioshape.fitting.registration import Freedom
from cranioshape.fitting.start import Start
from cranioshape.fitting.warp import Warp
from cranioshape.geometry.surface import Surface
from cranioshape.gp.kernels import Kernel
from cranioshape.gp.process import GaussianProcess
from cranioshape.io.meshes import write_vtp
from cranioshape.io.volumes import write_transform, write_volume
from cranioshape.model.deformation import DeformationModel
from cranioshape.progress import Progress, silent
from cranioshape.threads import on_cores
from cranioshape.workflows.assessment import Findings, assess_start, assess_warp, describe_pose, summed_up
from cranioshape.workflows.inputs import Source, files_among
from cranioshape.workflows.pairing import LandmarkSets, paired
from cranioshape.workflows.saving import REPORT, SOFTWARE, Writers, save_result
from cranioshape.workflows.things import Thing

MESH, IMAGE, TRANSFORM, POINT_TRANSFORM = "registered.vtp", "registered.nrrd", "transform.h5", "point_transform.h5"
FILES = MESH, IMAGE, TRANSFORM, POINT_TRANSFORM, REPORT


@dataclass(frozen=True, eq=False)
class Registration:
    """The `warp` that takes a source to a target, and a `report` on how well."""

    warp: Warp
    report: dict[str, Any]
    _source: Thing
    _target: Thing
    _inputs: tuple[Path, ...] = ()

    @property
    def surface(self) -> Surface:
        """The source's mesh, or its mask's outline, moved onto the target."""
        surface = self._source.mesh or self._source.surface
        return surface.moved_to(self.warp(surface.points))

    @property
    def image(self) -> sitk.Image:
        """The source image or mask on the target's grid."""
        return self._resampled(self._source.image, self._source.is_mask)

    def transfer(self, labels: Source) -> sitk.Image:
        """Labels that were drawn on the source, on the target's grid (thesis equation 5.8)."""
        moved = self._resampled(Thing.load(labels, "label map").image, True)
        if not sitk.GetArrayViewFromImage(moved).any():
            raise InputError("None of the labels lands in the target. Give labels that were drawn on the source.")
        return moved

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the moved source, both transforms and the report, all or none."""
        as_mesh = self._source.is_shape or self._target.is_shape
        as_image = self._source.image is not None and self._target.image is not None
        writers: Writers = {
            MESH: (lambda path: write_vtp(path, self.surface)) if as_mesh else None,
            IMAGE: (lambda path: write_volume(path, self.image)) if as_image else None,
            TRANSFORM: lambda path: write_transform(path, self.warp.to_inverse_transform()),
            POINT_TRANSFORM: lambda path: write_transform(path, self.warp.to_transform()),
        }
        save_result(folder, writers, self.report, self._inputs)

    def _resampled(self, image: sitk.Image | None, labels: bool) -> sitk.Image:
        if image is None or self._target.image is None:
            raise InputError("A mesh has no voxels. Use warp.resample(image, onto) with images of your own.")
        return self.warp.resample(image, self._target.image, labels=labels)


def register(
    source: Source,
    target: Source,
    *,
    kernel: Kernel | GaussianProcess | None = None,
    landmarks: LandmarkSets | None = None,
    landmark_sd: float | None = None,
    pose: Freedom = "rigid",
    loss: Loss = "geman-mcclure",
    curvature: float = 0.0,
    images: tuple[Source, Source] | None = None,
    rank: int = RANK,
    progress: Progress | None = None,
) -> Registration:
    """Find the likeliest warp that takes the source onto the target (thesis chapter 4).

    Two images are compared by intensity. If either is a mesh or a mask, surfaces are compared; then `curvature` weighs
    the mean curvature as a further term, and `images` of the source and the target add their intensities. `kernel` is
    the prior on displacements of the source, of which `rank` eigenfunctions are used. `landmarks` are the source's and
    the target's, good to `landmark_sd` mm. `pose` is "rigid", "similarity" or "fixed"; `loss` may be "squared".
    """
    tell = progress or silent
    check_options(pose, loss)
    require_count(rank=rank)
    tell(0.0, "Reading the inputs")
    moving, fixed = Thing.load(source, "source"), Thing.load(target, "target")
    pair = make_pair(moving, fixed, pose, loss, curvature, images)
    pairs, warnings = paired(landmarks, moving.dimension, pair.size, landmark_sd)
    kernel = default_kernel(pair) if kernel is None else kernel
    if not isinstance(kernel, Kernel | GaussianProcess):
        raise TypeError(f"kernel must be a Kernel or a GaussianProcess, not {type(kernel).__name__}")
    process = GaussianProcess(kernel) if isinstance(kernel, Kernel) else kernel
    solution = solve(pair, process, pairs, pose, rank, lambda done: tell(0.1 + 0.8 * done, "Registering"))

    tell(0.9, "Checking the warp")
    settings = {"pose": pose, "loss": loss, "curvature": curvature}
    settings |= {"modes": solution.rank, "variance_left_out": round(solution.lost, 6)}
    report = report_on(pair, solution.warp, solution.start, pairs, warnings + moving.doubts + fixed.doubts, settings)
    tell(1.0, "Done")
    return Registration(
        solution.warp, report, moving, fixed, files_among(source, target, *(landmarks or ()), *(images or ()))
    )


def report_on(
    pair: Pair, warp: Warp, start: Start, landmarks: LandmarkPairs, warnings: list[str], settings: dict[str, Any]
) -> dict[str, Any]:
    facing = pair.inside_out() if start.inside_out and isinstance(pair, SurfacePair) else pair
    placed = settings["pose"] == "fixed" or landmarks.fix_the_pose
    report = summed_up(*assess_warp(facing, warp, landmarks, placed), assess_start(start), Findings(doubts=warnings))
    return report | {"pose": describe_pose(warp.pose), "settings": settings, "software": SOFTWARE}


def check_deformations(model: DeformationModel, pair: Pair) -> None:
    require_kind(model, DeformationModel, "model")
    sites = pair.lay_out(300, pair.size).sites
    if len(model.grid.shape) != sites.shape[1] or model.grid.holds(sites).mean() < 0.5:
        raise InputError("The model's fields do not cover the source. Give the source on which they were found.")


def check_options(pose: str, loss: str) -> None:
    require_choice("pose", pose, get_args(Freedom))
    require_choice("loss", loss, get_args(Loss))


def make_pair(
    source: Thing, target: Thing, pose: Freedom, loss: Loss, curvature: float, images: tuple[Source, Source] | None
) -> Pair:
    extra = [
        Thing.load(image, f"{name}'s image") for image, name in zip(images or (), ("source", "target"), strict=False)
    ]
    for thing in (target, *extra):
        if thing.dimension != source.dimension:
            raise InputError(f"The {source.name} is {source.dimension}D and the {thing.name} {thing.dimension}D.")
    require_not_negative(weight_of_the_curvature=curvature)
    if source.is_shape or target.is_shape:
        intensities = ImagePair(extra[0].pyramid, extra[1].pyramid, loss) if extra else None
        two_sided = any(thing.mesh is not None and thing.mesh.is_open for thing in (source, target))
        moving, fixed = on_cores(lambda thing: thing.surface, (source, target))
        return SurfacePair(moving, fixed, target.edges, loss, curvature, intensities, two_sided, pose == "similarity")
    if curvature or extra:
        raise InputError("Curvature and further images go with surfaces. Give meshes or masks, or leave them out.")
    return ImagePair(source.pyramid, target.pyramid, loss)
