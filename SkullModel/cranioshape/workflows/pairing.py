"""Two sets of landmarks, as users give them, made into pairs."""

import os
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from cranioshape.errors import InputError
from cranioshape.fitting.landmarks import Labelled, LandmarkPairs, pair_labels, positions_of
from cranioshape.gp.kernels import require_positive
from cranioshape.workflows.inputs import Landmarks, labelled_points

LandmarkSets: TypeAlias = tuple[Landmarks | ArrayLike, Landmarks | ArrayLike]
_SD_PER_SIZE = 1 / 150  # a millimetre on a skull


def paired(sets: LandmarkSets | None, dimension: int, size: float, sd: float | None) -> tuple[LandmarkPairs, list[str]]:
    """Pair by label; or by order, if two sets of one length share no label. Also returns warnings."""
    if sets is not None and (not isinstance(sets, tuple | list) or len(sets) != 2):
        raise InputError("Give the landmarks as two sets: the source's and the target's.")
    require_positive(landmark_SD=1.0 if sd is None else sd)
    given = [labelled(each) for each in sets or ([], [])]
    (own_labels, own), (labels, points) = (positions_of(each, dimension) for each in given)
    places, warnings = pair_labels(own_labels, labels), []
    if not places and len(own) != len(points):
        raise InputError(
            f"The {len(own)} landmarks of the source and the {len(points)} of the target share no label. "
            "Name them alike, or give as many of each in the same order."
        )
    if not places:
        places = [(place, place) for place in range(len(own))]
        warnings += ["The landmarks share no label, so they were paired by their order."] * any(labels)
    first, second = np.reshape(places, (-1, 2)).astype(int).T
    if unused := [*np.delete(own_labels, first), *np.delete(labels, second)]:
        warnings.append(f"Landmarks without a partner had no effect: {', '.join(repr(str(name)) for name in unused)}.")
    covariances = np.tile((sd or _SD_PER_SIZE * size) ** 2 * np.eye(dimension), (len(places), 1, 1))
    names = [labels[place] or str(place + 1) for place in second]
    return LandmarkPairs(names, own[first], points[second], covariances), warnings


def labelled(landmarks: Landmarks | ArrayLike) -> Labelled:
    """Bare points (k, d) get empty labels."""
    if isinstance(landmarks, str | os.PathLike | Mapping):
        return labelled_points(landmarks)
    try:
        return [row if isinstance(row[0], str) else ("", row) for row in landmarks]  # type: ignore
    except (TypeError, LookupError) as error:
        raise InputError("Landmarks must be a file, a mapping from label to position, or points (k, d).") from error
