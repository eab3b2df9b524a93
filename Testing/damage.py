"""Synthetic damage to a skull's mask, with the truth about which regions it hit."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial import cKDTree

import measures
from cases import like

KINDS = ("spikes", "hole", "missing part", "dent")
HIT_MM2 = 150.0  # a neighbour that lost less is neither damaged nor sound


class Damage:
    """Of a mask, on which `surface` lies: the mesh of a cranium `model`, whose regions it has."""

    def __init__(self, image, surface, model, rng):
        self.image, self.surface, self.rng = image, surface, rng
        self.mask = sitk.GetArrayFromImage(image) != 0
        self.names, self.region = np.array(list(model.info["regions"])), model.point_data["region"]
        self.steps = measures.index_to_world(image)[::-1]
        points, normals = surface.points, surface.normals
        self.on_bone = self._inside(points - normals) & ~self._inside(points + 1.5 * normals)
        room = ~np.any([self._inside(points + mm * normals) for mm in np.arange(2, 12)], axis=0)
        self.exposed = self.on_bone & room & ~model.point_data["inner"] & scanned(image, points, 12.0)
        self.hit, self.touched = {}, set()

    def _inside(self, points):
        return measures.value_at(self.image, points) > 0

    def _near(self, centre, radius):
        """A box of voxels, and where each lies."""
        index = (centre - self.image.GetOrigin()) @ np.linalg.inv(self.steps)
        reach = radius / np.linalg.norm(self.steps, axis=1)
        low, high = np.maximum(index - reach, 0).astype(int), np.minimum(index + reach + 1, self.mask.shape).astype(int)
        box = tuple(map(slice, low, high))
        return box, np.moveaxis(np.mgrid[box], 0, -1) @ self.steps + self.image.GetOrigin()

    def add(self, kind, spared):
        """In a random region that the scan mostly holds, and that is neither `spared` nor touched yet."""
        choices = shown_regions(self.image, self.surface, self.names, self.region)
        choices = [name for name in choices if name not in self.touched | set(spared)]
        for name in self.rng.permutation(choices):
            within = self.names[self.region] == name
            if len(spots := np.flatnonzero(self.exposed & ~self.surface.grow(~within, 2))) >= 20:
                before, spot = self.mask.copy(), self.rng.choice(spots)
                getattr(self, f"_{kind.replace(' ', '_')}")(spot, within)
                self._account(kind, str(name), before)
                return

    def _spikes(self, spot, _):
        centre = self.surface.points[spot]
        box, places = self._near(centre, 30.0)
        for _ in range(self.rng.integers(2, 6)):
            way = self.surface.normals[spot] + self.rng.normal(0, 0.35, 3)
            way, arms = way / np.linalg.norm(way), places - centre
            along = (arms @ way).clip(-1, self.rng.uniform(8, 25))
            self.mask[box] |= np.linalg.norm(arms - along[..., None] * way, axis=-1) < self.rng.uniform(0.8, 1.5)

    def _hole(self, spot, _):
        centre, radius = self.surface.points[spot] - 2 * self.surface.normals[spot], self.rng.uniform(8, 15)
        box, places = self._near(centre, radius)
        self.mask[box] &= np.linalg.norm(places - centre, axis=-1) > radius

    def _missing_part(self, spot, within):
        """All of the region within reach, so all of a small one."""
        centre, radius = self.surface.points[spot], self.rng.uniform(25, 45)
        box, places = self._near(centre, radius)
        near = self.mask[box] & (np.linalg.norm(places - centre, axis=-1) < radius)
        self.mask[box][near] = ~within[cKDTree(self.surface.points).query(places[near])[1]]

    def _dent(self, spot, _):
        """Both tables pressed in, as by a depressed fracture."""
        centre, width, depth = self.surface.points[spot], self.rng.uniform(12, 20), self.rng.uniform(6, 10)
        box, places = self._near(centre, 2.2 * width)
        shift = depth * np.exp(-((places - centre) ** 2).sum(-1) / width**2)[..., None] * self.surface.normals[spot]
        index = (places + shift - self.image.GetOrigin()) @ np.linalg.inv(self.steps)
        values = ndimage.map_coordinates(self.mask.view(np.uint8), np.moveaxis(index, -1, 0), np.float32, 1, "nearest")
        self.mask[box] = values > 0.5

    def _account(self, kind, name, before):
        changed = np.argwhere(before != self.mask)[::5] @ self.steps + self.image.GetOrigin()
        near = np.isfinite(cKDTree(changed).query(self.surface.points, distance_upper_bound=3.0)[0])
        gone = self.on_bone & ~(measures.value_at(self.result, self.surface.points - self.surface.normals) > 0)
        lost = np.bincount(self.region, self.surface.areas * (gone & near), len(self.names))
        others = self.names[lost > HIT_MM2] if kind in ("hole", "missing part") else []
        self.hit = dict.fromkeys([name, *map(str, others)], kind) | self.hit
        self.touched |= {name, *map(str, self.names[self.region[near]])}

    @property
    def result(self):
        return like(self.image, self.mask)


def scanned(image, points, margin):
    """Whether points lie so many mm inside the slices that hold bone."""
    slices = np.flatnonzero(sitk.GetArrayViewFromImage(image).any((1, 2)))
    index = (points - image.GetOrigin()) @ np.linalg.inv(measures.index_to_world(image))
    size, margin = np.array(image.GetSize()), margin / np.array(image.GetSpacing())
    high = [*size[:2], np.inf if slices[-1] < size[2] - 3 else slices[-1]]
    return ((index > np.add([0, 0, slices[0]], margin)) & (index < high - margin)).all(1)


def shown_regions(image, surface, names, region):
    inside = scanned(image, surface.points, 8.0)
    return [str(names[label]) for label in np.unique(region) if inside[region == label].mean() > 0.5]
