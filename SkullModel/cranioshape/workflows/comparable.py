"""A source and a target as two images whose values Demons can compare, both in the source's frame."""

import numpy as np

from cranioshape.arrays import Floats
from cranioshape.errors import InputError
from cranioshape.fitting.demons import onto
from cranioshape.fitting.intensity import Pyramid
from cranioshape.geometry.alignment import Pose
from cranioshape.geometry.distance import enclosed, signed_distance
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.workflows.things import Thing

_MARGIN_PER_SIZE = {2: 1 / 5, 3: 1 / 12}  # room around a shape; in 3D it is most of the cost
_FINER = {2: 4, 3: 2}  # distance maps are made on voxels this much finer than the field's, against their staircase


def require_comparable(source: Thing, target: Thing) -> None:
    for thing, other in ((source, target), (target, source)):
        if other.is_shape and not thing.is_shape:
            raise InputError(f"The {thing.name} is an image and the {other.name} a shape. Segment it, or use register.")
        if thing.mesh is not None and thing.mesh.is_open:
            raise InputError(f"The {thing.name} is an open mesh, so it has no inside. Close it, or use register.")


def domain_of(source: Thing, size: float, spacing: float) -> Grid:
    """Where the field lies: over an image, or around a shape. No target changes it, so fields can make a model."""
    return _around(source, size, spacing) if source.is_shape else source.volume.grid


def comparable(source: Thing, target: Thing, pose: Pose, size: float, spacing: float) -> tuple[Pyramid, Pyramid]:
    """The signed distance maps of shapes; or images, each scaled by the range of its values where they overlap."""
    if source.is_shape:
        own = _distance_map(source, size, spacing)
        # A wider margin, so that the field seldom leads out of it.
        other = _distance_map(target, 1.5 * size * pose.scale, spacing * pose.scale)
        other = Volume(other.values / pose.scale, other.grid)
    else:
        own, other = source.volume, target.volume
    back = pose.inverse()
    other = Volume(
        other.values, Grid(other.grid.shape, back.apply(other.grid.origin), back.scale * back.turn(other.grid.steps))
    )
    points = own.grid.to_world(np.random.default_rng(0).random((20_000, source.dimension)) * own.grid.shape - 0.5)
    points = points[other.grid.holds(points)]
    if len(points) < 100:
        raise InputError('The source and the target hardly overlap. Use pose="rigid", or give landmarks.')
    if not source.is_shape:
        own, other = (_normalised(each, each.at(points)) for each in (own, other))
    return Pyramid(own), Pyramid(other)


def _around(shape: Thing, size: float, spacing: float) -> Grid:
    """A mask's grid ends with its scan, beyond which nothing is known."""
    points, margin = shape.surface.points, _MARGIN_PER_SIZE[shape.dimension] * size
    if shape.mesh is not None:
        return Grid.around(points, spacing, margin)
    grid = shape.volume.grid.crop(shape.volume.grid.box_around(points, margin))
    return grid.rescaled(spacing / grid.spacing)


def _distance_map(shape: Thing, size: float, spacing: float) -> Volume:
    grid = _around(shape, size, spacing / _FINER[shape.dimension])
    if shape.mesh is not None:
        inside = enclosed(shape.mesh, grid)
    else:
        part = shape.volume.crop(shape.volume.grid.box_around(grid.corners, 0))
        inside = onto(Volume((part.values > part.values.min()) * np.uint8(255), part.grid), grid).values > 127
    if not inside.any():
        raise InputError(f"The {shape.name} encloses nothing at a spacing of {spacing:.3g} mm. Give a smaller one.")
    return signed_distance(Volume(inside, grid))


def _normalised(image: Volume, samples: Floats) -> Volume:
    """The darkest and the brightest parts set the range, because a warp changes their areas but not their values."""
    middle = samples.mean(dtype=float)
    if not samples.min() < middle:
        raise InputError('An image is blank where the two overlap. Use pose="rigid", or give landmarks.')
    low, high = np.quantile(samples[samples < middle], 0.1), np.quantile(samples[samples >= middle], 0.9)
    return Volume((image.values.astype(np.float32) - low) / (high - low), image.grid)
