"""The 17 hand contours of the University of Basel, which are in correspondence. Lengths are pixels."""

from functools import cache

import numpy as np
from scipy.spatial import cKDTree

import cranioshape
from cranioshape.io.meshes import read_mesh

HELD_OUT = 9
# Read off a plot of hand 0, the reference of the others.
_PLACES = {
    "thumb": (237, 20),
    "index": (429, 76),
    "middle": (462, 133),
    "ring": (462, 202),
    "little": (424, 279),
    "index, outer base": (318, 122),
    "index, inner base": (322, 157),
}


@cache
def load_hands(data):
    """Their vertices are put in the order of the outline."""
    hands = [read_mesh(data / f"hands/contours/hand-{number}.vtk") for number in range(17)]
    following, order = dict(hands[0].cells.tolist()), [0]
    while following[order[-1]]:
        order.append(following[order[-1]])
    _VERTICES.update(zip(_PLACES, cKDTree(hands[0].points[order]).query(list(_PLACES.values()))[1], strict=True))
    return [cranioshape.Surface.of_polygon(hand.points[order]) for hand in hands]


_VERTICES = {}


def vertices(*names):
    """The numbers of named vertices, once the hands are loaded."""
    return np.array([_VERTICES[name] for name in names])


def held_out(data):
    """The hands to learn from, and one that they have not seen."""
    hands = load_hands(data)
    return hands[:HELD_OUT] + hands[HELD_OUT + 1 :], hands[HELD_OUT]


def without_finger(hand):
    """A synthetic injury: the outline with a straight cut in place of the index finger, and that finger's vertices."""
    first, final = sorted(vertices("index, outer base", "index, inner base"))
    finger = (np.arange(len(hand.points)) > first) & (np.arange(len(hand.points)) < final)
    cut = np.linspace(hand.points[first], hand.points[final], 30)
    return cranioshape.Surface.of_polygon(np.concatenate([hand.points[:first], cut, hand.points[final + 1 :]])), finger
