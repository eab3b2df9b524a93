"""Train the network that reads lines through a T1 scan, on synthetic lines, and put it into the package.

python Tools/train_reader.py
"""

from itertools import pairwise
from pathlib import Path

import numpy as np
from layers import simulate
from scipy import special

from cranioshape.arrays import Floats
from cranioshape.head.mr.reader import WEIGHTS_FILE, Site, activations

DATA = Path(__file__).resolve().parents[1] / "SkullModel" / "cranioshape" / "data"
HIDDEN = (256, 192, 192)
LINES = {Site.OUTER_WALL: 3, Site.INNER_WALL: 3} | dict.fromkeys(list(Site)[2:], 1)
LINES_PER_SHARE, EPOCHS, BATCH, RATE = 200_000, 10, 512, 2e-3


def gradients(layers: list[Floats], inputs: Floats, answers: Floats) -> tuple[float, list[Floats]]:
    """The cross-entropy, and its gradient for each layer."""
    *values, logits = activations(layers, inputs)
    logs = special.log_softmax(logits, axis=1)
    back, found = (np.exp(logs) - answers) / len(inputs), []
    for layer, value in zip(layers[::-1], values[::-1], strict=True):
        found.append(np.vstack([value.T @ back, back.sum(0)]))
        back = (back @ layer[:-1].T) * (value > 0)
    return float(-(answers * logs).sum(1).mean()), found[::-1]


def train(rng: np.random.Generator) -> list[Floats]:
    """Adam, with a rate that falls to zero."""
    blocks = [
        simulate(rng, site, 2000) for site, share in LINES.items() for _ in range(share * LINES_PER_SHARE // 2000)
    ]
    inputs, answers = (np.concatenate(part) for part in zip(*blocks, strict=True))
    sizes = pairwise([inputs.shape[1], *HIDDEN, answers.shape[1]])
    layers = [(rng.standard_normal((rows + 1, columns)) / rows**0.5).astype(np.float32) for rows, columns in sizes]
    means, squares = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
    per_epoch = len(inputs) // BATCH
    for epoch in range(EPOCHS):
        losses = []
        for step, batch in enumerate(np.array_split(rng.permutation(len(inputs)), per_epoch), epoch * per_epoch + 1):
            loss, slopes = gradients(layers, inputs[batch], answers[batch])
            rate = RATE * min(step / 500, 1) * (1 - step / (EPOCHS * per_epoch))
            for layer, slope, mean, square in zip(layers, slopes, means, squares, strict=True):
                slope += 1e-15  # so that the moments of an idle unit do not decay into slow subnormal numbers
                mean += 0.1 * (slope - mean)
                square += 0.01 * (slope**2 - square)
                layer -= rate * mean / (np.sqrt(square) + 1e-8)
            losses.append(loss)
        print(f"Epoch {epoch + 1}: cross-entropy {np.mean(losses):.3f}", flush=True)
    return layers


if __name__ == "__main__":
    np.savez_compressed(DATA / WEIGHTS_FILE, *(layer.astype(np.float16) for layer in train(np.random.default_rng(0))))
