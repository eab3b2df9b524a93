"""Turning what a caller gave into arrays and numbers, or into a message that says what to give instead."""

from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from cranioshape.arrays import Floats, Indices
from cranioshape.errors import InputError


def as_numbers(values: ArrayLike, name: str, *, keep_single: bool = False) -> Floats:
    """Finite numbers in double precision. With `keep_single`, an array of float32 is not copied."""
    try:
        single = keep_single and getattr(values, "dtype", None) == np.float32
        numbers = np.asarray(values, np.float32 if single else float)
    except (TypeError, ValueError):
        raise InputError(f"The {name} must be an array of numbers, with rows of one length.") from None
    if not np.isfinite(numbers).all():
        raise InputError(f"The {name} must be finite numbers. Leave out what is NaN or infinite.")
    return numbers


def as_points(points: ArrayLike) -> Floats:
    points = as_numbers(points, "points")
    if points.ndim != 2 or not points.size:
        raise InputError(
            f"Points must be an array (n, d) that is not empty, not {points.shape}. "
            "Give one point as [point], and points on a line as x[:, None]."
        )
    return points


def as_weights(weights: ArrayLike | None, count: int) -> Floats:
    """How much each of so many points counts. By default all count alike."""
    weights = np.ones(count) if weights is None else as_numbers(weights, "weights")
    if weights.shape != (count,):
        raise InputError(f"Give one weight for each of the {count} points, not an array {weights.shape}.")
    if (weights < 0).any() or not weights.any():
        raise InputError("Weights must not be negative, nor all zero. Give areas, or leave them out.")
    return weights


def as_indices(chosen: ArrayLike, count: int, name: str) -> Indices:
    """Some of so many things, given by their numbers or by one flag each."""
    chosen = np.asarray(chosen)
    if chosen.dtype == bool and chosen.shape == (count,):
        chosen = np.flatnonzero(chosen)
    if (
        chosen.ndim != 1
        or chosen.dtype.kind not in "iu"
        or not chosen.size
        or chosen.min() < 0
        or chosen.max() >= count
    ):
        raise InputError(f"Give one or more {name}, as a list of numbers from 0 to {count - 1} or as one flag each.")
    return chosen


def require_dimension(points: Floats, dimension: int) -> None:
    if points.shape[1] != dimension:
        raise InputError(f"Points of {points.shape[1]} and of {dimension} coordinates do not mix. Give all alike.")


def require_positive(**values: float) -> None:
    for name, value in values.items():
        if not (isinstance(value, Real) and float(value) > 0):
            raise InputError(f"The {name.replace('_', ' ')} must be above zero, not {value}.")


def require_finite_positive(**values: float) -> None:
    require_positive(**values)
    for name, value in values.items():
        if value == np.inf:
            raise InputError(f"The {name.replace('_', ' ')} must be finite, not {value}.")


def require_not_negative(**values: float) -> None:
    for name, value in values.items():
        if not 0 <= value < np.inf:
            raise InputError(f"The {name.replace('_', ' ')} must be zero or more, not {value}.")


def require_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"The {name} must be one of {', '.join(choices)}, not {value!r}.")


def require_count(**values: int | None) -> None:
    """None passes, for a count that is left open."""
    for name, value in values.items():
        if value is not None and not (isinstance(value, Integral) and int(value) > 0):
            raise InputError(f"The {name.replace('_', ' ')} must be a whole number above zero, not {value}.")


def require_kind(value: object, kind: type, name: str) -> None:
    if not isinstance(value, kind):
        raise InputError(f"The {name} must be of type {kind.__name__}, not {type(value).__name__}.")
