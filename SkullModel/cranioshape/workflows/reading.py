"""The edge of the workflows that know anatomy: any scan or mesh of a head and its landmarks, in LPS and in mm."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import SimpleITK as sitk

from cranioshape.checks import require_choice
from cranioshape.errors import InputError
from cranioshape.fitting.landmarks import Labelled, positions_of
from cranioshape.geometry.slices import Modality
from cranioshape.geometry.surface import Surface
from cranioshape.geometry.volume import Grid
from cranioshape.head.bone import Bone, bone_from_image
from cranioshape.head.meshes import MM_PER_UNIT, head_in, require_mm
from cranioshape.head.modality import recognise, require_modality
from cranioshape.io.conventions import RAS_TO_LPS
from cranioshape.threads import begun
from cranioshape.workflows.bone_labels import Labels, bone_labels
from cranioshape.workflows.inputs import Landmarks, Source, fingerprint, labelled_points, read_source


@dataclass(frozen=True, eq=False)
class Reading:
    """The arguments of `reconstruct` that say what the input is. Nothing is read until it is asked for."""

    source: Source
    modality: Modality | None = None
    units: str = "mm"
    labels: Labels = None
    landmarks: Landmarks | None = None
    flip_landmarks: bool = False

    def __post_init__(self) -> None:
        require_modality(self.modality)
        require_choice("units", self.units, tuple(MM_PER_UNIT))

    @cached_property
    def whole(self) -> sitk.Image | Surface:
        """With all its segments."""
        read, factor = self._as_given, MM_PER_UNIT[self.units]
        if isinstance(read, Surface):
            return head_in(replace(read, points=np.asarray(read.points, float) * factor))
        if factor != 1:
            read = sitk.Image(read)
            read.SetSpacing([factor * step for step in read.GetSpacing()])
            read.SetOrigin([factor * start for start in read.GetOrigin()])
        if read.GetDimension() == 3 and min(read.GetSize()) > 3:
            require_mm("The image", float((Grid.of(read).spacing * Grid.of(read).shape).max()))
        return read

    @cached_property
    def scan(self) -> sitk.Image | Surface:
        """A scan, a mesh, or a mask of the bone alone."""
        return bone_labels(self.whole, self.labels)

    @cached_property
    def thresholded(self) -> Bone | None:
        """The bone of a CT or a mask, which needs no model."""
        if isinstance(self.scan, Surface) or (seen := recognise(self.scan, self.modality)).kind == "mr":
            return None
        return bone_from_image(self.scan, seen)

    def fingerprinting(self) -> Callable[[], dict[str, str]]:
        """Begin the input's digest, and return a function that waits for it."""
        return begun(partial(fingerprint, self.source, self._as_given))

    @cached_property
    def points(self) -> Labelled:
        """The landmarks, which are in the input's unit."""
        names, points = positions_of(labelled_points(self.landmarks), 3)
        points = points * MM_PER_UNIT[self.units] * (RAS_TO_LPS if self.flip_landmarks else 1)
        return list(zip(names, points.tolist(), strict=True))

    def fitted[Fitted](self, fit: Callable[[Labelled], Fitted]) -> Fitted:
        """Call `fit` with the landmarks. If it refuses them, find out whether they are in the other system."""
        points, _ = self.points, self.scan
        try:
            return fit(points)
        except InputError:
            if not points or not _succeeds(fit, [(name, (RAS_TO_LPS * point).tolist()) for name, point in points]):
                raise
        advice = "Leave out" if self.flip_landmarks else "If their file names the wrong system, or none, give"
        raise InputError(
            "The landmarks fit the bone only when they are flipped between RAS and LPS. "
            f"{advice} --flip-landmarks (flip_landmarks=True in Python)."
        )

    @cached_property
    def _as_given(self) -> sitk.Image | Surface:
        return read_source(self.source, ("ct", "mr") if self.modality is None else (self.modality,))


def _succeeds(fit: Callable[[Labelled], object], points: Labelled) -> bool:
    try:
        fit(points)
    except InputError:
        return False
    return True
