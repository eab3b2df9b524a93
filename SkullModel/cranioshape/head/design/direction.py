"""The straight path into a defect on which bone hides least of the implant."""

import numpy as np

from cranioshape.arrays import Floats
from cranioshape.geometry.lookup import nearest
from cranioshape.geometry.surface import Surface, tangents, unit
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.geometry.voxelize import voxelize
from cranioshape.head.design.fields import centres

# Along a ray, in mm. Close to the rim a sliver matters; far off, only a wall does.
_STEPS_MM = np.concatenate([np.arange(0.5, 8, 0.7), np.arange(8, 40, 1.5), np.arange(40, 200, 3.0)]).astype(np.float32)
_STARTS, _START_SAMPLES, _SAMPLES = 200, 150, 3000
_BEST_STARTS = 6
_TURNS_DEGREES = 10.0, 5.0, 2.5
_MOST_MOVES = 4
# Around a rim that is undercut all round, many directions lose the same, and the upright one leaves the evenest gap.
_TIE = 0.025  # the share of an implant that a right angle from the preferred direction must save; 1 % for 15°


def way_out(shell: Surface, bone: Volume, preferred: Floats, *, only_outward: bool) -> Floats:
    """The unit vector along which the least of a shell's volume has bone ahead of it.

    With `only_outward` it stays within a right angle of the `preferred` one, as no path leads through the brain.
    """
    rng = np.random.default_rng(0)
    grid = Grid.around(shell.points, (shell.volume / (4 * _SAMPLES)) ** (1 / 3), 0.0)
    samples = rng.permutation(centres(voxelize(shell, grid), grid))[:_SAMPLES]
    samples += rng.uniform(-0.5, 0.5, samples.shape) * grid.spacing  # or their lattice would beat with the scan's

    def cost(way: Floats, count: int = _SAMPLES) -> float:
        ways = np.broadcast_to(way, samples[:count].shape)
        hidden = bone.along(samples[:count], ways, _STEPS_MM, nearest).any(1).mean()
        right_angles = np.arccos(np.clip(way @ preferred, -1, 1)) / (np.pi / 2)
        return float(hidden + _TIE * np.sqrt(right_angles) + (only_outward and right_angles > 1))

    ways = [way for way in _sphere(_STARTS) if not only_outward or way @ preferred > 0]
    ways = [preferred, *sorted(ways, key=lambda way: cost(way, _START_SAMPLES))[:_BEST_STARTS]]
    costs = [cost(way) for way in ways]
    best, least = ways[int(np.argmin(costs))], min(costs)
    for turn in np.radians(_TURNS_DEGREES):
        for _ in range(_MOST_MOVES):
            ways = [unit(best + sign * turn * aside[0]) for aside in tangents(best[None]) for sign in (1, -1)]
            costs = [cost(way) for way in ways]
            if min(costs) >= least:
                break
            best, least = ways[int(np.argmin(costs))], min(costs)
    return best


def _sphere(count: int) -> Floats:
    """Even unit vectors, on a Fibonacci spiral."""
    height, angle = 1 - (2 * np.arange(count) + 1) / count, np.pi * (3 - np.sqrt(5)) * np.arange(count)
    radius = np.sqrt(1 - height**2)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle), height])
