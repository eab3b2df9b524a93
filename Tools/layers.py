"""Synthetic lines through the bones of a head in T1, as stacks of tissue. Intensities are relative to white matter.

The ranges are wide guesses from anatomy. They span spin and gradient echo, fat suppression and contrast agent.
"""

from dataclasses import dataclass

import numpy as np

from cranioshape.arrays import Floats
from cranioshape.head.mr.reader import ABSENT, ALONG_MM, ELSEWHERE, OFFSETS_MM, Site, features

ABSENT_SHARE = 0.15
_FAR_MM = 50.0
Layer = tuple[Floats, Floats, Floats]
"""A thickness in mm, an intensity, and the part of that which comes from fat; one of each per line."""


@dataclass(frozen=True)
class Tissues:
    """Random layers for `count` lines. Each stack is in order from the bone outward."""

    rng: np.random.Generator
    count: int

    def between(self, low: float, high: float) -> Floats:
        return self.rng.uniform(low, high, self.count)

    def around(self, median: float, spread: float) -> Floats:
        return self.rng.lognormal(np.log(median), spread, self.count)

    def chance(self, share: float) -> Floats:
        return self.rng.random(self.count) < share

    def water(self, thickness: Floats, intensity: Floats) -> Layer:
        return thickness, intensity, np.zeros(self.count)

    def fat(self, thickness: Floats) -> Layer:
        intensity = np.where(self.chance(0.2), self.between(0.25, 0.9), self.between(0.9, 2.3))
        return thickness, intensity, 0.8 * intensity

    def muscle(self, thickness: Floats) -> Layer:
        return self.water(thickness, self.between(0.3, 0.85))

    def brain(self) -> list[Layer]:
        fluid, grey = self.between(0.08, 0.38), self.between(0.5, 0.85)
        enhanced = 1 + self.chance(0.1) * self.between(0, 2)
        sulcus = self.between(0, 1) ** 3
        return [
            self.water(self.between(0.3, 1.3), self.between(0.2, 0.7) * enhanced),  # dura
            self.water(self.chance(0.1) * self.between(1, 10), self.between(0.3, 0.9) * enhanced),  # a vein
            self.water(self.around(1.3, 0.8), fluid),
            self.water(self.between(0.5, 3), fluid + (grey - fluid) * self.between(0.3, 1)),
            self.water(self.around(3, 0.6), grey + (fluid - grey) * sulcus * 0.7),
            self.water(self.around(5, 0.6), grey + (1 - grey) * self.between(0, 1)),
            self.water(np.full(self.count, _FAR_MM), self.between(0.7, 1.05)),
        ]

    def scalp(self) -> list[Layer]:
        muscled = self.chance(0.4)
        return [
            self.water(self.between(0.2, 1.2), self.between(0.3, 0.9)),  # periosteum
            self.fat(self.chance(0.4) * self.between(0.2, 1.6)),
            self.muscle(np.where(muscled, self.around(3.5, 0.8), self.between(0, 1.2))),
            self.water(self.chance(0.6) * self.between(0, 1.2), self.between(0.1, 0.6)),  # fascia or galea
            self.fat(self.chance(0.5) * muscled * self.between(0.3, 3)),
            self.muscle(muscled * self.between(0, 2.5)),
            self.fat(self.around(3.5, 0.45)),
            self.water(self.between(0.8, 3), self.between(0.35, 1.0)),  # skin
            self.water(np.full(self.count, _FAR_MM), np.zeros(self.count)),
        ]

    def anything(self, dark_share: float = 0.25) -> list[Layer]:
        """Muscle, fat, mucosa, air and other bones, in any order."""
        stack = [self.water(self.between(0, 1.5), self.between(0.25, 0.9))]
        for thickness in (*(self.around(3.5, 0.9) for _ in range(5)), np.full(self.count, _FAR_MM)):
            soft = np.where(self.chance(0.4), self.fat(thickness), self.muscle(thickness))
            stack.append(tuple(np.where(self.chance(dark_share), self.water(thickness, self.between(0, 0.2)), soft)))
        return stack

    def bone(self, thickness: Floats, cortex: float, air_share: float) -> list[Layer]:
        dark, hollow = self.between(0, 0.12), self.chance(air_share)
        front, back = (np.minimum(self.around(cortex, 0.35), thickness / 2) for _ in range(2))
        marrow, split = np.where(hollow, 0, self.around(0.42, 0.75).clip(0, 1.9)), self.between(0.2, 0.8)
        inside = [
            ((thickness - front - back) * share, intensity, intensity * (intensity / 1.2).clip(0.3, 0.8))
            for share, intensity in ((split, marrow), (1 - split, marrow * self.around(1, 0.25)))
        ]
        return [self.water(front, dark), *inside, self.water(back, dark)]


def simulate(rng: np.random.Generator, site: Site, count: int) -> tuple[Floats, Floats]:
    """The network's inputs for so many lines, and the right answers as probabilities."""
    draw, on_wall = Tissues(rng, count), site in (Site.OUTER_WALL, Site.INNER_WALL)
    if site in (Site.FACE, Site.MANDIBLE):
        expected, thickness = np.full(count, 6.0), draw.around(8, 0.7 if site == Site.FACE else 0.35)
    else:
        expected = np.where(draw.chance(0.7 * on_wall), draw.between(4.5, 9), draw.between(2.5, 18))
        thickness = expected * draw.around(0.88, 0.3 if on_wall else 0.5)
    cortex, air_share = (1.6, 0.05) if on_wall else (2.0, 0.0) if site == Site.MANDIBLE else (1.0, 0.35)
    bone = draw.bone(thickness, cortex, air_share)
    dark_share = 0.07 if site == Site.MANDIBLE else 0.25
    front = {Site.OUTER_WALL: draw.scalp, Site.INNER_WALL: draw.brain, Site.INNER_BASE: draw.brain}
    back = {Site.OUTER_WALL: draw.brain, Site.INNER_WALL: draw.scalp, Site.OUTER_BASE: draw.brain}
    ahead, behind = (side[site]() if site in side else draw.anything(dark_share) for side in (front, back))

    absent = draw.chance(ABSENT_SHARE)
    filled = np.where(draw.chance(0.3), thickness, draw.between(0, 3) * draw.chance(0.7))
    scar = tuple(np.where(draw.chance(0.25), draw.fat(filled), draw.muscle(filled)))
    gone = [scar, *[draw.water(np.zeros(count), np.zeros(count))] * (len(bone) - 1)]
    bone = [tuple(np.where(absent, without, layer)) for without, layer in zip(gone, bone, strict=True)]
    offset = np.where(absent, rng.normal(0, 6, count), draw.between(-7.5, 7.5))

    voxel = np.where(draw.chance(0.6), draw.between(0.7, 1.3), draw.between(1.3, 6))
    lines = _scanned(draw, [*bone, *behind][::-1], ahead, offset, voxel)
    answers = np.zeros((count, ABSENT + 1), np.float32)
    answers[:, :ELSEWHERE] = np.maximum(1 - np.abs(OFFSETS_MM - offset[:, None]) / np.diff(OFFSETS_MM)[0], 0)
    answers[:, ELSEWHERE] = 1 - answers.sum(1)
    answers[absent] = np.eye(ABSENT + 1)[ABSENT]
    return features(lines, np.full(count, site), expected, voxel), answers


def _scanned(draw: Tissues, behind: list[Layer], ahead: list[Layer], offset: Floats, voxel: Floats) -> Floats:
    """Blur, chemical shift, gain and noise. The surface between the two stacks lies at `offset`."""
    thickness, intensity, fat = np.array([*behind, *ahead], np.float32).transpose(1, 0, 2)
    ends = np.cumsum(thickness, axis=0)
    borders = ends[:-1] - ends[len(behind) - 1] + offset.astype(np.float32)
    # The lines of neighbours are averaged, and a template is an average of many heads.
    rough = np.where(draw.chance(0.1), draw.between(0.8, 2.2), draw.between(0.1, 0.8))
    blur = np.hypot(voxel * draw.between(0.35, 0.6), rough).astype(np.float32)[:, None]
    lines, shift = np.tile(intensity[0][:, None], len(ALONG_MM)), draw.rng.normal(0, 0.55, draw.count)
    for values, moved in ((intensity - fat, 0), (fat, shift.astype(np.float32))):
        for border, step in zip(borders + moved, np.diff(values, axis=0) / 2, strict=True):
            if step.any():
                lines += step[:, None] * (1 + np.tanh((ALONG_MM - border[:, None]) * (0.85 / blur)))
    smooth = np.exp(-((ALONG_MM[:, None] - ALONG_MM) ** 2) / 0.8)
    noise = draw.rng.standard_normal(lines.shape, np.float32) @ (smooth / np.linalg.norm(smooth, axis=0))
    gain = draw.around(1, 0.2)[:, None] * np.exp(draw.rng.normal(0, 0.008, (draw.count, 1)) * ALONG_MM)
    lines = lines.clip(0) ** draw.around(1, 0.12)[:, None] * gain
    lines = np.hypot(lines + noise * draw.between(0.005, 0.05)[:, None], draw.between(0, 0.35)[:, None] ** 2)
    # Beyond the end of a scan, its last value holds.
    first, last = (np.where(draw.chance(0.05), draw.rng.integers(0, 24, draw.count), 0)[:, None] for _ in range(2))
    return np.take_along_axis(lines, np.arange(len(ALONG_MM)).clip(first, len(ALONG_MM) - 1 - last), axis=1)
