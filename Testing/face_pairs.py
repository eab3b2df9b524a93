"""Synthetic heads, whose skin follows a known rule of skull, age, sex and weight."""

from dataclasses import dataclass

import numpy as np

from cranioshape import Pose, Surface
from cranioshape.building.faces.heads import Head
from cranioshape.head.face.carrying import Ties
from cranioshape.head.face.skull import WholeSkull
from cranioshape.workflows.face import Under

NOSE_MODE = 1  # the skull's mode that lengthens the nose
CHEEK_MM_PER_KG, NOSE_MM_PER_SD = 0.2, 3.0


@dataclass(frozen=True)
class Person:
    skull: Surface
    default: Surface
    skin: Surface
    attributes: dict

    @property
    def head(self):
        """As if both models were fitted exactly."""
        arrays = self.skull.points, self.default.points, self.skin.points - self.default.points
        count = len(self.skin.points)
        return Head(*(each.astype(np.float32) for each in arrays), np.zeros(count), np.ones(count, bool))

    @property
    def under(self):
        known = WholeSkull(self.skull, np.zeros(len(self.skull.points)), Pose.identity(3))
        return Under(known, np.empty((0, 3)), {"reasons": [], "warnings": [], "settings": {}})


class Population:
    """Thicker tissue than the default's. Weight fills the cheeks, age the chin, and males have a heavier brow."""

    def __init__(self, model, face):
        self.model, self.face, self.ties = model, face, Ties.between(face.mean, model.mean)
        points, at = face.mean.points, {name: mark.vertex for name, mark in face.landmarks.items()}
        self.nose, self.cheek = points[:, 1].argmin(), at["mid-ramus_left"]

        def mound(vertex, width):
            folded = np.column_stack([np.abs(points[:, 0]), points[:, 1:]])
            return np.exp(-((folded - folded[vertex]) ** 2).sum(1) / width**2)

        self.effects = np.array(
            [
                np.full(len(points), 1.5),
                NOSE_MM_PER_SD * mound(self.nose, 22),
                0.06 * mound(at["pogonion"], 40),
                2.0 * mound(at["glabella"], 40),
                CHEEK_MM_PER_KG * mound(self.cheek, 55),
            ]
        )
        self.chance = np.array([0.3 * mound(vertex, 35) for vertex in at.values()])

    def person(self, seed):
        rng = np.random.default_rng(seed)
        coefficients = rng.standard_normal(self.model.rank)
        skull = self.model.instance(coefficients)
        default = self.ties.carried(self.face.mean, self.model.mean, skull)
        age, sex, weight = int(rng.uniform(20, 80)), seed % 2, int(rng.normal(75, 13))
        offsets = np.array([1, coefficients[NOSE_MODE], age - 50, sex - 0.5, weight - 75]) @ self.effects
        offsets += rng.standard_normal(len(self.chance)) @ self.chance
        skin = default.moved_to(default.points + offsets[:, None] * self.face.point_data["direction"])
        return Person(skull, default, skin, {"age": age, "sex": sex, "weight": weight})


def table_of(people):
    rows = [
        f"{name},{p.attributes['age']},{'FM'[p.attributes['sex']]},{p.attributes['weight']}"
        for name, p in people.items()
    ]
    return "\n".join(["subject,age,sex,weight", *rows, ""])
