"""One designed implant. All is done in distance fields, on a lattice that runs along its path."""

from dataclasses import dataclass

import numpy as np

from cranioshape.arrays import Flags, Floats
from cranioshape.errors import InputError
from cranioshape.geometry.surface import Surface, unit
from cranioshape.geometry.volume import Volume
from cranioshape.head.design.contour import flattened, temporal_bulk
from cranioshape.head.design.direction import way_out
from cranioshape.head.design.fields import FAR_MM, field_of, grid_along, piece_volumes, smoothed
from cranioshape.head.design.gauge import Gauge
from cranioshape.head.design.holes import drilled, hole_axes
from cranioshape.head.design.patch import Patch
from cranioshape.head.design.room import evened, room_for
from cranioshape.head.design.settings import Design
from cranioshape.head.design.skull import Skull
from cranioshape.head.design.thickness import with_thickness
from cranioshape.head.implant import Implant
from cranioshape.head.plan import Plan

# A path that costs more than these shares, of the volume or of the outer surface, leaves no implant worth the name.
MOST_LOST, MOST_OPENED = 0.5, 0.15
_VOXEL_MM = 0.25, 0.5  # a quarter of the mean thickness, within these
_ROUNDING_VOXELS = 0.7
_SOME_FACING = 0.3
_ON_WALL_MM = 0.3


@dataclass(frozen=True, eq=False)
class Designed:
    """A closed `shell`, and what was found in making it."""

    shell: Surface
    design: Design
    direction: Floats | None
    """The unit vector along which it goes in, or None if it has its undercuts."""
    undercut_share: float
    """Of its volume, what the best or the given path hides behind bone."""
    patch: Patch
    gauge: Gauge
    pieces: list[float]
    """The volumes that came loose and were left out, in mm³."""
    voids: int
    """How many loose bits of bone it encloses."""
    holes: int
    bulk: float
    flattening: float


def design_implant(implant: Implant, plan: Plan, skull: Skull, design: Design) -> Designed:
    patch, vault, flattening = Patch.of(implant), implant.site == "vault", 0.0
    if vault and design.flatten_mm:
        implant, flattening = flattened(implant, patch, design.flatten_mm)
        patch = Patch.of(implant)
    bulk = temporal_bulk(patch, plan, design.temporal_bulk_mm * vault)
    out = _way_out(patch, plan, skull, design, vault)
    body = _body(patch, bulk, out, design, vault)
    in_place, on_path = room_for(body, skull, design.clearance_mm)

    seated, passing = (int(np.count_nonzero((body.values > 0) & (room > 0))) for room in (in_place, on_path))
    share = 1 - passing / max(seated, 1)
    slides = design.remove_undercuts and passing > 0 and share <= MOST_LOST
    if slides:
        room = on_path
        field, pieces = _cut(body, room)
        gauge = Gauge.of(field, patch, bulk)
        opened = patch.areas @ gauge.is_open(patch, design.clearance_mm)
        slides = bool(opened <= MOST_OPENED * patch.areas.sum())
    if not slides:
        room = in_place
        field, pieces = _cut(body, room)
        gauge = Gauge.of(field, patch, bulk)
    if not (field.values > 0).any():
        raise InputError(f"A clearance of {design.clearance_mm:g} mm leaves nothing of an implant. Give a smaller one.")

    axes = np.empty((0, 2, 3))
    if vault and design.hole_diameter_mm:
        points = field.surface_of(field.values > 0).points
        rim = np.concatenate([patch.shell.points[patch.wall], points[Volume(room, body.grid).at(points) < _ON_WALL_MM]])
        axes = hole_axes(patch, gauge, rim, design.hole_spacing_mm, design.hole_margin_mm + design.hole_diameter_mm / 2)
        field = drilled(field, axes, design.hole_diameter_mm)

    shell, others = _largest_shell(field.surface_of(field.values > 0))
    pieces += [volume for volume in others if volume > 0]
    voids = sum(volume < 0 for volume in others)
    direction = -out if slides else None
    return Designed(shell, design, direction, share, patch, gauge, pieces, voids, len(axes), bulk.max(), flattening)


def _way_out(patch: Patch, plan: Plan, skull: Skull, design: Design, vault: bool) -> Floats:
    if design.direction is not None:
        return -unit(np.array(design.direction) / np.abs(design.direction).max())
    outward = patch.facing
    if np.linalg.norm(outward) < _SOME_FACING:
        outward = patch.shell.centroid - plan.surface.centroid
    if not design.remove_undercuts:
        return unit(outward)
    return way_out(patch.shell, skull.mask, unit(outward), only_outward=vault)


def _body(patch: Patch, bulk: Floats, out: Floats, design: Design, vault: bool) -> Volume:
    """The implant as it would be if bone were not in the way."""
    shell, least = patch.shell, vault * (design.thickness_mm or design.minimum_thickness_mm)
    spacing = float(np.clip(max(2 * shell.volume / shell.area, least) / 4, *_VOXEL_MM))
    extent = [shell.points, patch.points + bulk[:, None] * patch.normals, patch.points - least * patch.normals]
    grid = grid_along(out, np.concatenate(extent), spacing, design.clearance_mm + 3 * FAR_MM)
    field = field_of(shell, grid, 2)
    return Volume(with_thickness(field, grid, patch, bulk, design) if vault else field, grid)


def _cut(body: Volume, room: Floats) -> tuple[Volume, list[float]]:
    """The largest piece of a body within its room, with blunt edges; and the volumes of the other pieces."""
    grid, room = body.grid, evened(room, body)
    values = smoothed(np.minimum(body.values, room), grid, _ROUNDING_VOXELS * grid.spacing.min())
    np.minimum(values, room, out=values)
    inside: Flags = values > 0
    pieces, volumes = piece_volumes(inside, grid)
    largest = volumes.argmax()
    values[inside & (pieces != largest)] *= -1
    return Volume(values, grid), [volume for volume in np.delete(volumes, largest).tolist() if volume]


def _largest_shell(surface: Surface) -> tuple[Surface, list[float]]:
    """And the volumes of the others, which are negative for voids."""
    patches = surface.patches()
    if not patches.any():
        return surface, []
    shells = sorted((surface.part(patches == number) for number in range(patches.max() + 1)), key=lambda s: -s.volume)
    return shells[0], [shell.volume for shell in shells[1:]]
