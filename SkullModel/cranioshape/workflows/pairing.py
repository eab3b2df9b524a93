"""Two sets of landmarks, as users give them, made into pairs."""

import os
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from cranioshape.arrays import Floats
from cranioshape.checks import require_finite_positive
from cranioshape.errors import InputError
from cranioshape.fitting.landmarks import Labelled, LandmarkPairs, pair_labels, positions_of
from cranioshape.io.landmarks import read_uncertainties
from cranioshape.model.shape import ShapeModel
from cranioshape.workflows.inputs import Landmarks, labelled_points

type LandmarkSets = tuple[Landmarks | ArrayLike, Landmarks | ArrayLike]
_SD_PER_SIZE = 1 / 150  # a millimetre on a skull
_LEAST_SD_PER_SIZE = 1 / 3000  # surer landmarks would drown all else in single precision


def paired(
    sets: LandmarkSets | None, dimension: int, size: float, sd: float | None, own_sds: Mapping[str, float] | None = None
) -> tuple[LandmarkPairs, list[str]]:
    """Pair by label; or by order, if two sets of one length share no label. Also returns warnings.

    Without an `sd`, a pair is as uncertain as its files say, or as `own_sds` say of the source's labels.
    """
    if sets is not None and (not isinstance(sets, tuple | list) or len(sets) != 2):
        raise InputError("Give the landmarks as two sets: the source's and the target's.")
    require_finite_positive(landmark_SD=1.0 if sd is None else sd)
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
    own_stated, stated = (_uncertainties(each, dimension) if sd is None else {} for each in sets or ([], []))
    # The turn between the two frames is not known yet, so only the size of the source's uncertainty counts.
    own_variances = {label: np.trace(covariance) / dimension for label, covariance in own_stated.items()}
    own_variances |= {label: value**2 for label, value in (own_sds or {}).items() if sd is None}
    identity, covariances = np.eye(dimension), np.empty((len(places), dimension, dimension))
    for covariance, (a, b) in zip(covariances, places, strict=True):
        usual = 0.0 if labels[b] in stated else (sd or _SD_PER_SIZE * size) ** 2
        variance = max(own_variances.get(own_labels[a], usual), (_LEAST_SD_PER_SIZE * size) ** 2)
        covariance[:] = stated.get(labels[b], 0.0) + variance * identity
    names = [labels[place] or str(place + 1) for place in second]
    return LandmarkPairs(names, own[first], points[second], covariances), warnings


def named_pairs(model: ShapeModel, given: Landmarks, sd: float | None) -> tuple[LandmarkPairs, list[str]] | None:
    """As `paired`, with those of a model's own landmarks that have the given names. None if none has."""
    mean, names = model.mean, list(model.landmarks)
    places = pair_labels(names, positions_of(labelled(given), mean.dimension)[0])
    matches = {names[place]: model.landmarks[names[place]] for place, _ in places}
    points = {name: mean.points[landmark.vertex] for name, landmark in matches.items()}
    sds = {name: landmark.sd_mm for name, landmark in matches.items()}
    return paired((points, given), mean.dimension, mean.size, sd, sds) if matches else None


def _uncertainties(landmarks: Landmarks | ArrayLike, dimension: int) -> dict[str, Floats]:
    stated = read_uncertainties(landmarks) if isinstance(landmarks, str | os.PathLike) else {}
    return {label: covariance[:dimension, :dimension] for label, covariance in stated.items()}


def labelled(landmarks: Landmarks | ArrayLike) -> Labelled:
    """Bare points (k, d) get empty labels."""
    if isinstance(landmarks, str | os.PathLike | Mapping):
        return labelled_points(landmarks)
    try:
        return [row if isinstance(row[0], str) else ("", row) for row in landmarks]  # type: ignore
    except (TypeError, LookupError) as error:
        raise InputError("Landmarks must be a file, a mapping from label to position, or points (k, d).") from error
