"""Carrying out a surgeon's edits: bone is taken away, pieces are put back, and the rest is surveyed again."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import cKDTree

from cranioshape.arrays import Flags
from cranioshape.errors import InputError
from cranioshape.fitting.samples import Samples
from cranioshape.fitting.target import Solid, Target
from cranioshape.geometry.alignment import motion_design
from cranioshape.geometry.surface import dot
from cranioshape.head.edits import Edits
from cranioshape.head.locate import Location
from cranioshape.head.mandible import stumps, survey_jaw
from cranioshape.head.part import Part
from cranioshape.head.patient import Patient
from cranioshape.head.pieces import Move, put_back, room_for
from cranioshape.head.posterior import MARGIN_RINGS
from cranioshape.head.surgery import inside, operated, without
from cranioshape.head.zones import Marks, Zone

_LEAST_SAMPLES = 20  # half a square centimetre
_APART_MM = 8.0


@dataclass(frozen=True, eq=False)
class Piece:
    """A displaced piece of a `part`: the `zone` that held it as scanned, and its `move`."""

    name: str
    part: Part
    zone: Zone
    move: Move
    is_stump: bool = False


def edited(patient: Patient, edits: Edits, move_stumps: bool) -> tuple[Patient, list[Piece]]:
    if patient.fragment is not None and (edits.replace or edits.displaced):
        raise InputError("On a fragment, only defects can be marked. Cut away beforehand what is to be replaced.")
    marks = Marks(
        {name: patient.layout.zone(name, mark, through_wall=True) for name, mark in edits.defects.items()},
        {name: patient.layout.zone(name, mark) for name, mark in edits.replace.items()},
    )
    zones, removed = {name: patient.layout.zone(name, mark) for name, mark in edits.displaced.items()}, marks.removed

    # Stumps are those of the scan. What a planned resection leaves is in its place.
    pieces = _marked_pieces(patient, zones, marks) if zones else []
    if move_stumps and patient.jaw is not None and not any(piece.part.name == "mandible" for piece in pieces):
        pieces += _stumps(patient, patient.jaw, removed)
    if removed or pieces:
        moves = [(piece.zone, piece.move.pose) for piece in pieces]
        for move in moves:
            marks = replace(marks, replace={name: zone.carried(*move) for name, zone in marks.replace.items()})
        patient = patient.changed(lambda bone: operated(bone, removed, moves), marks)
        cranium, jaw = (part and _unsure_of(part, pieces) for part in (patient.cranium, patient.jaw))
        return replace(patient, cranium=cranium, jaw=jaw), pieces
    return patient.changed(lambda bone: bone, marks) if marks.defects else patient, pieces


def _unsure_of(part: Part, pieces: list[Piece]) -> Part:
    """A surface that meets a piece shares the doubt in its move, the less so the nearer it is to bone that stayed."""
    survey, variance = part.survey, np.zeros(len(part.survey.lost))
    points, lost = survey.fit.points, survey.fit.shape.grow(survey.lost, MARGIN_RINGS)
    for move in (piece.move for piece in pieces if piece.part.name == part.name and len(piece.move.home)):
        to_piece = cKDTree(points[move.home]).query(points)[0]
        to_rest = cKDTree(points[~survey.lost & (to_piece > _APART_MM)]).query(points[lost])[0]
        design = motion_design(points[lost] - move.pose.apply(move.centre), survey.fit.normals[lost])
        variance[lost] += dot(design @ move.covariance, design) * (to_rest / (to_rest + to_piece[lost] + 1e-9)) ** 2
    return replace(part, pose_sd=np.sqrt(variance))


def _marked_pieces(patient: Patient, zones: dict[str, Zone], marks: Marks) -> list[Piece]:
    left = without(patient.bone.solid, marks.removed)
    samples = {name: _samples(name, inside(left, zone)) for name, zone in zones.items()}
    rest = patient.changed(lambda bone: operated(bone, sum(zones.values(), marks.removed)), marks)
    pieces = []
    for name, piece in samples.items():
        owners = rest.owners(piece.points[piece.some(51)])
        part = max(rest.parts, key=owners.count)
        if (room := room_for(part, piece)).sum() < _LEAST_SAMPLES:
            raise InputError(f"There is no gap in the bone near {name}. Mark the whole of the piece.")
        pieces.append(Piece(name, part, zones[name], put_back(part, piece, room)))
    return pieces


def _samples(name: str, solid: Solid) -> Samples:
    samples = Target.of(solid)
    if len(samples.points) < _LEAST_SAMPLES:
        raise InputError(f"{name} holds no bone, or under half a square centimetre of it. Mark the piece itself.")
    return samples


def _stumps(patient: Patient, jaw: Part, removed: Zone) -> list[Piece]:
    """The largest stump stays. Each other is moved if it is unlikely to be in its place."""
    anchor, *others = stumps(jaw) or [jaw.survey.lost]
    if not others:
        return []
    target, start = jaw.survey.target, Location(jaw.survey.fit, jaw.survey.rival)
    zones = [patient.layout.nearest_to(_in_layout(patient, side)) for side in _sides(jaw, [anchor, *others])[1:]]
    own = [zone.depth(target.points) > 0 for zone in zones]
    sound = removed.depth(target.points) < 0
    held = survey_jaw(jaw.model, target.only(sound & ~np.any(own, axis=0)), jaw.placed, start, among=anchor)
    pieces = []
    for stump, zone, mine in zip(others, zones, own, strict=True):
        if (mine & sound).sum() >= _LEAST_SAMPLES:
            move = put_back(held, target.only(mine & sound), jaw.model.mean.grow(stump, 4) & ~anchor, ~anchor)
            side = "left" if jaw.model.mean.points[stump, 0].mean() > 0 else "right"
            pieces += [Piece(f"the {side} stump", jaw, zone, move, is_stump=True)] * (move.is_sure and move.fits)
    return pieces


def _sides(jaw: Part, pieces: list[Flags]) -> list[Flags]:
    """The pieces, grown until they meet in the gaps."""
    mean = jaw.model.mean
    while (mean.grow(taken := np.any(pieces, axis=0)) & ~taken).any():
        pieces = [piece | (mean.grow(piece) & ~taken) for piece in pieces]
    return pieces


def _in_layout(patient: Patient, of_jaw: Flags) -> Flags:
    return np.pad(of_jaw, (len(patient.layout.surface.points) - len(of_jaw), 0))
