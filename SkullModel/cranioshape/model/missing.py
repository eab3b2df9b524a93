"""Modes from shapes that all lack something: EM for probabilistic PCA (thesis 6.1.2).

A part that is filled in with its expectation varies too little. EM's own statistic is the expected outer product, so
each shape brings a second column: one draw of the error of its filling.

Only the small arrays per subject are learned together. Given those, each vertex stands alone, so they can be learned
at a few thousand vertices and then applied to any block of the others (thesis 3.5.1).
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.gp.lowrank import LowRankProcess

_MOST_FACTORS, _SHAPES_PER_FACTOR = 30, 6
_ITERATIONS = 10  # it starts from the registration's own filling, which is already close
_NEGLIGIBLE = 5e-5  # of the first mode's variance
_SHAPES_OF_DOUBT = 3.0  # where fewer shapes than this were seen, the registration's prior says how much a place varies


@dataclass(frozen=True, eq=False)
class Examples:
    """S aligned shapes at n vertices, as one array (S, n, 8) of the four things below."""

    table: Floats
    mirrored: bool = False
    """Whether each shape is followed by its mirror image. Each mode is then even or odd, as the residual needs."""

    @staticmethod
    def row(points: Floats, doubt: Floats, seen: Floats, trust: Floats) -> Floats:
        return np.column_stack([points, doubt, seen, trust]).astype(np.float32)

    @property
    def points(self) -> Floats:
        """(S, n, 3), with some smooth filling where they were not seen."""
        return self.table[..., :3]

    @property
    def doubt(self) -> Floats:
        """(S, n, 3): a draw of that filling's error, under the prior that made it."""
        return self.table[..., 3:6]

    @property
    def seen(self) -> Floats:
        """(S, n), from 0 to 1."""
        return self.table[..., 6]

    @property
    def trust(self) -> Floats:
        """(S, n): 1 where seen, and falling smoothly away from there, so that no filling leaves a seam."""
        return self.table[..., 7]

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, rows: Flags | Indices) -> Examples:
        return replace(self, table=self.table[rows])

    def noise(self) -> Floats:
        """Standard normal numbers (S, S), always the same, which mirror images share."""
        noise = np.random.default_rng(0).standard_normal((len(self), len(self)), np.float32)
        if self.mirrored:
            noise[1::2] = noise[::2, np.arange(len(self)) ^ 1]
        return noise

    def principal(self, fields: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """The eigenvalues and eigenvectors of the Gram matrix of fields that are paired as the shapes, largest first.

        Even and odd ones are found apart. Together, two of about the same size would mix, and a residual that gives
        them different weights would then be no covariance.
        """
        gram = _gram(fields, weights)
        if not self.mirrored:
            values, vectors = np.linalg.eigh(gram)
        else:
            alike, across = gram[::2, ::2] + gram[1::2, 1::2], gram[::2, 1::2] + gram[1::2, ::2]
            even, odd = (np.linalg.eigh((alike + sign * across) / 2) for sign in (1, -1))
            values = np.concatenate([even[0], odd[0]])
            vectors = np.hstack([np.kron(even[1], [[1], [1]]), np.kron(odd[1], [[1], [-1]])]) / np.sqrt(2)
        order = np.argsort(-values)
        return values[order], vectors[:, order]


@dataclass(frozen=True, eq=False)
class Factors:
    """Each shape's posterior over k standard normal factors: `scores` (S, k) and `covariances` (S, k, k)."""

    scores: Floats
    covariances: Floats

    @classmethod
    def learn(cls, examples: Examples, weights: Floats) -> Factors:
        """`weights` (n,) say how much each vertex counts."""
        count, shares = len(examples), (weights / weights.sum()).astype(np.float32)
        rank = int(np.clip(count // _SHAPES_PER_FACTOR, 1, _MOST_FACTORS))
        ways = examples.principal(examples.points - examples.points.mean(0), shares)[1]
        factors = cls(ways[:, :rank] * np.sqrt(count), np.zeros((count, rank, rank)))
        for _ in range(_ITERATIONS):
            factors = factors._expected(examples, factors.loadings(examples), shares)
        return factors

    @property
    def design(self) -> Floats:
        return np.column_stack([np.ones(len(self.scores)), self.scores]).astype(np.float32)

    def loadings(self, examples: Examples) -> Floats:
        """The M step: the mean and the factors' displacements, (1 + k, n, 3), from the shapes seen at each vertex.

        Where those are few, it is drawn towards what all shapes say with their fillings.
        """
        design, seen, centre = self.design, examples.seen, examples.points.mean(0)
        points = examples.points - centre
        fallback = np.tensordot(np.linalg.solve(self._moments.sum(0), design.T), points, 1)
        pulls = np.tensordot(design.T, seen[..., None] * points, 1) + self._ridge[:, None, None] * fallback
        loadings = np.ascontiguousarray(np.linalg.solve(self._systems(seen), pulls.swapaxes(0, 1)).swapaxes(0, 1))
        loadings[0] += centre
        return loadings

    @property
    def _moments(self) -> Floats:
        spread = np.pad(self.covariances, ((0, 0), (1, 0), (1, 0))).astype(np.float32)
        return self.design[:, :, None] * self.design[:, None] + spread

    @property
    def _ridge(self) -> Floats:
        """For the mean and each factor, how many shapes the fallback is worth. A few shapes settle the largest ones."""
        return (0.4 + np.arange(self.scores.shape[1] + 1, dtype=np.float32) ** 2 / 40).astype(np.float32)

    def _systems(self, seen: Floats) -> Floats:
        return np.tensordot(seen.T, self._moments, 1) + np.diag(self._ridge)

    def _expected(self, examples: Examples, loadings: Floats, shares: Floats) -> Factors:
        """The E step. Neighbouring vertices err together, so the noise is that of a typical direction of the rest."""
        count, rank = self.scores.shape
        weights, modes = examples.seen * shares, loadings[1:].swapaxes(0, 1)
        rest = _gram((examples.points - np.tensordot(self.design, loadings, 1)) * examples.seen[..., None], shares)
        noise = max((rest**2).sum() / max(np.trace(rest), 1e-30) / weights.sum(), 1e-9)
        grams = (weights @ (modes @ modes.mT).reshape(len(modes), -1)).reshape(count, rank, rank)
        pulls = np.tensordot((examples.points - loadings[0]) * weights[..., None], loadings[1:], ((1, 2), (1, 2)))
        covariances = np.linalg.inv(np.eye(rank) + grams / noise)
        scores = (covariances @ pulls[..., None])[..., 0] / noise
        # Rescaling the factors to unit variance changes no prediction, and spares EM most of its iterations.
        scores -= scores.mean(0)
        whiten = np.linalg.inv(np.linalg.cholesky(scores.T @ scores / count + covariances.mean(0)))
        return Factors(scores @ whiten.T, whiten @ covariances @ whiten.T)

    def columns(self, examples: Examples) -> tuple[Floats, Floats]:
        """The mean (n, 3), and (2 S, n, 3): the completed shapes less the mean, and then the draws of their errors."""
        noise, loadings = examples.noise(), self.loadings(examples)
        predicted = np.tensordot(self.design, loadings, 1)
        rest, trust, seen = examples.points - predicted, examples.trust[..., None], examples.seen[..., None]
        shapes = predicted + trust * rest
        draws = (np.linalg.cholesky(self.covariances) @ (noise @ self.scores)[..., None])[..., 0] / np.sqrt(len(noise))
        # What the factors cannot express is as large, and as smooth, as it is in the shapes that were seen there.
        # Each is taken as if it had been left out, since the loadings fit their own shapes too well.
        outer = self.design[:, :, None] * self.design[:, None]
        leverage = examples.seen * np.tensordot(outer, np.linalg.inv(self._systems(examples.seen)), ((1, 2), (1, 2)))
        pool = seen * rest / (1 - leverage[..., None])
        # Loadings that were drawn towards a dull filling leave a rest that goes with them. That is variance too.
        shared = 2 * np.einsum("snd,snd->n", seen**2 * rest, predicted - loadings[0]).clip(0)
        errors = np.tensordot(noise, pool * np.sqrt(1 + shared / ((pool**2).sum((0, 2)) + 1e-12))[:, None], 1)
        errors += _SHAPES_OF_DOUBT**0.5 * examples.doubt
        errors /= np.sqrt((seen**2).sum(0) + _SHAPES_OF_DOUBT)
        errors += np.tensordot(draws.astype(np.float32), loadings[1:], 1)
        mean = shapes.mean(0, dtype=float)
        return mean, np.concatenate([shapes - mean.astype(np.float32), errors * np.sqrt((1 - trust**2).clip(0))])


@dataclass(frozen=True, eq=False)
class Learner:
    """The `factors`, and the `mixing` (2 S, rank) of their columns that gives the principal modes."""

    factors: Factors
    mixing: Floats

    @classmethod
    def of(cls, examples: Examples, weights: Floats, rank: int) -> Learner:
        factors = Factors.learn(examples, weights)
        values, vectors = examples.principal(factors.columns(examples)[1], weights.astype(np.float32))
        kept = np.flatnonzero(values > _NEGLIGIBLE * values[0])[:rank]
        return cls(factors, (vectors[:, kept] / np.sqrt(len(examples) - 1)).astype(np.float32))

    def modes(self, examples: Examples) -> LowRankProcess:
        """At any vertices of the same shapes."""
        mean, columns = self.factors.columns(examples)
        return LowRankProcess(mean, np.tensordot(columns, self.mixing, (0, 0)))


def _gram(fields: Floats, weights: Floats) -> Floats:
    flat = (fields * np.sqrt(weights)[:, None]).reshape(len(fields), -1)
    return (flat @ flat.T).astype(float)
