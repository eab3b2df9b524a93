"""Craniometric landmarks, found on a mean skull by their definitions. Model-labelled: no person checked them."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from cranioshape.arrays import Flags, Floats
from cranioshape.head.reference import BONES, THICKENING_MM, Reference
from cranioshape.model.hinge import Hinge
from cranioshape.model.shape import Landmark

# Sutures do not show in a mask, and an extreme of a round vault is no place, so both are known only roughly.
SHARP_MM, BLUNT_MM, SUTURE_MM = 3.0, 5.0, 9.0
Places = dict[str, tuple[int, float]]


@dataclass(frozen=True, eq=False)
class _Skull:
    reference: Reference

    @property
    def midline(self) -> Flags:
        return ~self.reference.inner & (self.reference.twin == np.arange(len(self.reference.twin)))

    @property
    def left(self) -> Flags:
        return ~self.reference.inner & (self.reference.surface.points[:, 0] > 1)

    def on(self, *bones: str) -> Flags:
        return ~self.reference.inner & np.isin(self.reference.bone, [BONES.index(bone) for bone in bones])

    def away_from(self, *bones: str) -> Floats:
        """Least where the bones meet."""
        points = self.reference.surface.points
        return np.sum([cKDTree(points[self.on(bone)]).query(points)[0] ** 2 for bone in bones], axis=0)

    def named(self, single: Places, paired: Places) -> dict[str, Landmark]:
        for name, (vertex, sd) in paired.items():
            single = single | {f"{name}_left": (vertex, sd), f"{name}_right": (int(self.reference.twin[vertex]), sd)}
        return {name: Landmark(vertex, sd) for name, (vertex, sd) in single.items()}


def _least(values: Floats, among: Flags) -> int:
    return int(np.where(among, values, np.inf).argmin())


def cranial_landmarks(cranium: Reference) -> dict[str, Landmark]:
    skull, mean = _Skull(cranium), cranium.surface
    midline, left, on, away_from = skull.midline, skull.left, skull.on, skull.away_from
    (x, y, z), (sideways, backward, upward) = mean.points.T, mean.normals.T

    nasion = _least(away_from("frontal", "nasal_bone"), midline & (backward < -0.5))
    glabella = _least(y, midline & on("frontal") & (z < z[nasion] + 20) & (z > z[nasion] + 5))
    foramen = midline & mean.grow(cranium.inner) & (z < -40) & (y > -30)
    rhinion = _least(y + z / 2, midline & on("nasal_bone"))
    prosthion = _least(y + z, midline & on("maxilla"))
    spine = _least(y - z / 2, midline & on("maxilla") & (z < z[rhinion] - 15) & (z > z[prosthion] + 8))
    lambda_, opisthion = _least(away_from("occipital", "parietal"), midline), _least(-y, foramen)
    chord = mean.points[lambda_] - mean.points[opisthion]
    single = {
        "nasion": (nasion, SHARP_MM),
        "glabella": (glabella, BLUNT_MM),
        "bregma": (_least(away_from("frontal", "parietal"), midline), SUTURE_MM),
        "lambda": (lambda_, SUTURE_MM),
        "opisthocranion": (_least(-np.hypot(y - y[glabella], z - z[glabella]), midline), SUTURE_MM),
        "inion": (_least(chord[1] * z - chord[2] * y, midline & on("occipital")), SUTURE_MM),
        "basion": (_least(y, foramen), SHARP_MM),
        "opisthion": (opisthion, SHARP_MM),
        "rhinion": (rhinion, SHARP_MM),
        "acanthion": (spine, SHARP_MM),
        "prosthion": (prosthion, BLUNT_MM),
        "staphylion": (_least(-y + z, midline & on("palatine")), BLUNT_MM),
    }

    def rim_of_orbit(across: float, below: bool) -> int:
        """The rim is the foremost bone in a section through the orbit."""
        level = z[nasion] - 14
        near = left & (np.abs(x - across) < 1.5) & (np.abs(z - level) < 25) & ((z < level) == below)
        return _least(y + 1.5 * np.abs(z - level), near & (y < y[nasion] + 25))

    corner = _least(away_from("frontal", "zygomatic") + 2 * x + 4 * y, left & (backward < -0.3))
    zygion = _least(-x, left & on("zygomatic", "temporal") & (y < -25) & (z < z[nasion] - 15))
    mastoidale = _least(z - 0.3 * x, left & on("temporal") & (x > 45))
    roof = left & on("temporal") & (np.abs(y - y[mastoidale] + 9) < 5) & (z > z[mastoidale] + 15) & (upward < -0.5)
    aperture = left & on("maxilla") & (np.abs(z - z[spine] - 9) < 1.5) & (x > 6)
    temple = left & on("frontal") & (np.abs(z - z[corner] - 16) < 1.5) & (sideways > 0.5)
    paired = {
        "frontomalare_orbitale": (corner, SHARP_MM),
        "orbitale": (rim_of_orbit(0.7 * x[corner], below=True), BLUNT_MM),
        "supraconchion": (rim_of_orbit(0.6 * x[corner], below=False), BLUNT_MM),
        "frontotemporale": (_least(np.abs(y - y[corner] - 3), temple), BLUNT_MM),
        "alare": (_least(y, aperture), SHARP_MM),
        "zygomaxillare": (_least(away_from("zygomatic", "maxilla") + 4 * z, left & (y < y[zygion])), BLUNT_MM),
        "zygion": (zygion, BLUNT_MM),
        "porion": (_least(-x + z, roof & (z < z[mastoidale] + 32)), SHARP_MM),
        "mastoidale": (mastoidale, BLUNT_MM),
        "euryon": (_least(-x, left & (z > z[zygion] + 25)), SUTURE_MM),
        "pterion": (_least(away_from("frontal", "parietal", "sphenoid"), left), SUTURE_MM),
        "asterion": (_least(away_from("temporal", "parietal", "occipital"), left), SUTURE_MM),
    }
    return skull.named(single, paired)


def mandibular_landmarks(mandible: Reference) -> dict[str, Landmark]:
    skull, (x, y, z) = _Skull(mandible), mandible.surface.points.T
    midline, left = skull.midline, skull.left
    condylion = _least(-z - y / 4, left & (y > y.max() - 20))
    single = {
        "infradentale": (_least(y / 2 - z, midline), BLUNT_MM),
        "pogonion": (_least(y, midline & (z < z[midline].mean() - 4)), BLUNT_MM),
        "gnathion": (_least(y + z, midline), SHARP_MM),
        "menton": (_least(z, midline), SHARP_MM),
    }
    paired = {
        "condylion": (condylion, SHARP_MM),
        "condylion_laterale": (_least(-x, left & (z > z[condylion] - 12) & (y > y.max() - 20)), SHARP_MM),
        "coronion": (_least(-z, left & (y < y[condylion] - 22)), SHARP_MM),
        "gonion": (_least(z - y, left), BLUNT_MM),
    }
    return skull.named(single, paired)


def hinge_between(cranium: Reference, mandible: Reference) -> Hinge:
    """For the atlas's, which lie as with the mouth closed, but were thickened into the space between them."""
    upper, lower = cranial_landmarks(cranium), mandibular_landmarks(mandible)
    pins = np.array([lower[name].vertex for name in ("condylion_left", "condylion_right", "infradentale")])
    above, below = cranium.surface, mandible.surface.points[pins]
    fossa = _least(np.linalg.norm(above.points - below[0] - [0, 0, 3], axis=1), above.normals[:, 2] < -0.8)
    sockets = np.array([fossa, cranium.twin[fossa], upper["prosthion"].vertex])
    return Hinge(sockets, pins, below - above.points[sockets] - [0, 0, 2 * THICKENING_MM])
