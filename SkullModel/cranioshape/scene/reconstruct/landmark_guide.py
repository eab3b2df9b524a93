"""Where each named landmark belongs: in words, and on a picture of the model's mean."""

from collections.abc import Iterator
from importlib import import_module
from typing import TYPE_CHECKING

import numpy as np
from slicer.i18n import tr as _

import cranioshape
from cranioshape.scene.landmarks import Landmark

if TYPE_CHECKING:
    from cranioshape.model.shape import ShapeModel

# Where the viewer stands, in LPS, for a landmark in the middle or on the left.
_FRONT, _OBLIQUE, _SIDE = (0, -1, 0), (0.45, -0.89, 0), (1, 0, 0)
_BACK, _ABOVE, _BELOW = (0, 1, 0), (0, 0, 1), (0, 0, -1)
_PLACES = {
    "nasion": (_OBLIQUE, _("Where the nasal bones meet the frontal bone, in the midline.")),
    "glabella": (_OBLIQUE, _("The most forward point between the brow ridges.")),
    "bregma": (_ABOVE, _("Where the coronal and sagittal sutures meet.")),
    "lambda": (_BACK, _("Where the sagittal and lambdoid sutures meet.")),
    "opisthocranion": (_BACK, _("The point of the occiput that is farthest from the glabella.")),
    "inion": (_BACK, _("The tip of the external occipital protuberance.")),
    "basion": (_BELOW, _("The middle of the front rim of the foramen magnum.")),
    "opisthion": (_BELOW, _("The middle of the back rim of the foramen magnum.")),
    "rhinion": (_OBLIQUE, _("The lower end of the suture between the nasal bones.")),
    "acanthion": (_OBLIQUE, _("The tip of the anterior nasal spine.")),
    "prosthion": (_FRONT, _("The alveolar edge between the upper central incisors.")),
    "staphylion": (_BELOW, _("The middle of the back edge of the hard palate.")),
    "frontomalare_orbitale": (_FRONT, _("Where the frontozygomatic suture crosses the orbital rim.")),
    "orbitale": (_FRONT, _("The lowest point of the orbital rim.")),
    "supraconchion": (_FRONT, _("The highest point of the orbital rim.")),
    "frontotemporale": (_OBLIQUE, _("The most medial point of the temporal line, above the orbit.")),
    "alare": (_FRONT, _("The most lateral point of the nasal aperture.")),
    "zygomaxillare": (_OBLIQUE, _("The lower end of the zygomaticomaxillary suture.")),
    "zygion": (_SIDE, _("The most lateral point of the zygomatic arch.")),
    "porion": (_SIDE, _("The top of the opening of the ear canal.")),
    "mastoidale": (_SIDE, _("The tip of the mastoid process.")),
    "euryon": (_SIDE, _("The most lateral point of the vault.")),
    "pterion": (_SIDE, _("Where the frontal, parietal, temporal and sphenoid bones come together.")),
    "asterion": (_SIDE, _("Where the parietal, temporal and occipital bones meet.")),
    "infradentale": (_FRONT, _("The alveolar edge between the lower central incisors.")),
    "pogonion": (_OBLIQUE, _("The most forward point of the chin.")),
    "gnathion": (_OBLIQUE, _("On the chin, between its most forward and its lowest point.")),
    "menton": (_OBLIQUE, _("The lowest point of the chin.")),
    "condylion": (_SIDE, _("The top of the condyle.")),
    "condylion_laterale": (_SIDE, _("The lateral pole of the condyle.")),
    "coronion": (_SIDE, _("The tip of the coronoid process.")),
    "gonion": (_SIDE, _("The angle of the mandible.")),
}
_PIXELS, _APART_MM = 240, 1.3
_DOT_MM, _DOT = 4.5, (235, 20, 20)


class Guide:
    """For the shipped model. It is `ready` once `load` has ended."""

    _model: "ShapeModel"
    ready = False

    def load(self) -> Iterator[None]:
        """In steps, as scipy and the model together would hold up the interface."""
        for module in ("scipy.sparse", "scipy.spatial", "cranioshape.io.pictures", "cranioshape.head.landmarks"):
            import_module(module)
            yield
        self._model = cranioshape.load_model()
        self.ready = True

    @property
    def names(self) -> list[str]:
        return list(self._model.landmarks)

    def matched(self, placed: list[Landmark]) -> dict[str, str | None]:
        """For each label, the model's name that it stands for, or None."""
        from cranioshape.fitting.landmarks import pair_labels
        from cranioshape.head.abbreviations import spelt_out

        labels = [label for label, _position in placed]
        pairs = pair_labels(self.names, [spelt_out(label, self.names) for label in labels])
        paired = {place: self.names[number] for number, place in pairs}
        return {label: paired.get(place) for place, label in enumerate(labels)}

    def meaning(self, name: str) -> str:
        return _PLACES[_unsided(name)][1]

    def picture(self, name: str) -> str:
        """An HTML element. It shows only the landmark's own bone, or the arch would hide the coronoid process."""
        from cranioshape.io.pictures import BONE, dotted, embedded

        part = next(part for part in self._model.parts.values() if name in part.landmarks)
        mean = part.mean
        towards = np.multiply(_PLACES[_unsided(name)][0], (-1.0 if name.endswith("_right") else 1.0, 1.0, 1.0))
        centred = mean.points - (mean.points.min(0) + mean.points.max(0)) / 2
        # The vertices alone lie too far apart to draw a closed surface.
        shares = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]], np.float32)
        shares /= shares.sum(1, keepdims=True)
        points, normals = (
            (shares @ each.astype(np.float32)[mean.cells]).reshape(-1, 3) for each in (centred, mean.normals)
        )
        ball = np.random.default_rng(0).standard_normal((2000, 3))
        ball *= _DOT_MM / np.linalg.norm(ball, axis=1, keepdims=True)
        dot = centred[part.landmarks[name].vertex] + ball + mean.size * 2 * towards  # in front of all the bone
        colours = np.repeat(np.array([BONE, _DOT], np.uint8), (len(points), len(dot)), axis=0)
        points, normals = np.vstack([points, dot]), np.vstack([normals, np.tile(towards, (len(dot), 1))])
        width = 1.25 * float(np.ptp(centred, axis=0).max())
        return embedded([dotted(points, normals, colours, towards, _PIXELS, width, _APART_MM)], name)


def _unsided(name: str) -> str:
    return name.removesuffix("_left").removesuffix("_right")
