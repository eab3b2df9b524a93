"""A source and a target as two images whose values Demons can compare, both in the source's frame."""

import numpy as np

from cranioshape.arrays import Floats
from cranioshape.errors import InputError
from cranioshape.fitting.demons import onto
from cranioshape.fitting.intensity import Pyramid
from cranioshape.geometry.alignment import Pose
from cranioshape.geometry.distance import enclosed, signed_distance
from cranioshape.geometry.surface import Surface
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.workflows.things import Thing

_MARGIN_PER_SIZE = {2: 1 / 5, 3: 1 / 12}  # room around a shape; in 3D it is most of the cost
_FINER = {2: 4, 3: 2}  # distance maps are made on voxels this much finer than the field's, against their staircase
_MOST_GROWTH = 12  # times the domain's volume that a distance map may cover


def require_comparable(source: Thing, target: Thing) -> None:
    for thing, other in ((source, target), (target, source)):
        if other.is_shape and not thing.is_shape:
            raise InputError(f"The {thing.name} is an image and the {other.name} a shape. Segment it, or use register.")
        if thing.mesh is not None and thing.mesh.is_open:
            raise InputError(f"The {thing.name} is an open mesh, so it has no inside. Close it, or use register.")


def domain_of(source: Thing, size: float, spacing: float) -> Grid:
    """Where the field lies: over an image, or around a shape. No target changes it, so fields can make a model."""
    if not source.is_shape:
        return source.volume.grid
    shape = source.mesh or source.volume
    return _around(shape, source.surface.points, _MARGIN_PER_SIZE[source.dimension] * size, spacing)


def comparable(source: Thing, target: Thing, pose: Pose, domain: Grid, spacing: float) -> tuple[Pyramid, Pyramid]:
    """The signed distance maps of shapes; or images, each scaled by the range of its values where they overlap."""
    if source.is_shape:
        own = _distance_map(source, Pose.identity(source.dimension), domain, spacing)
        other = _distance_map(target, pose.inverse(), domain, spacing)
    else:
        own, other = source.volume, _placed(target.volume, pose.inverse())
    points = own.grid.to_world(np.random.default_rng(0).random((20_000, source.dimension)) * own.grid.shape - 0.5)
    points = points[other.grid.holds(points)]
    if len(points) < 100:
        raise InputError('The source and the target hardly overlap. Use pose="rigid", or give landmarks.')
    if not source.is_shape:
        own, other = (_normalised(each, each.at(points)) for each in (own, other))
    return Pyramid(own), Pyramid(other)


def _placed(volume: Volume, pose: Pose) -> Volume:
    grid = volume.grid
    return Volume(volume.values, Grid(grid.shape, pose.apply(grid.origin), pose.scale * pose.turn(grid.steps)))


def _around(shape: Surface | Volume, points: Floats, margin: float, spacing: float) -> Grid:
    """A mask's grid ends with its scan, beyond which nothing is known."""
    if isinstance(shape, Surface):
        return Grid.around(points, spacing, margin)
    grid = shape.grid.crop(shape.grid.box_around(points, margin))
    return grid.rescaled(spacing / grid.spacing)


def _distance_map(shape: Thing, pose: Pose, domain: Grid, spacing: float) -> Volume:
    points, fine = np.concatenate([pose.apply(shape.surface.points), domain.corners]), spacing / _FINER[shape.dimension]
    if np.prod(np.ptp(points, axis=0)) > _MOST_GROWTH * np.prod(np.ptp(domain.corners, axis=0)):
        raise InputError(f"The {shape.name} reaches far beyond the source. Check its pose and its unit, or crop it.")
    if shape.mesh is not None:
        grid = _around(shape.mesh, points, spacing, fine)
        inside = enclosed(shape.mesh.moved_to(pose.apply(shape.mesh.points)), grid)
    else:
        mask = _placed(shape.volume, pose)
        grid = _around(mask, points, spacing, fine)
        part = mask.crop(mask.grid.box_around(grid.corners, 0))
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
