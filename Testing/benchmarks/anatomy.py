"""The shipped cranium beside Howells's calliper measurements, and its first modes at 3 SD.

    python Testing/benchmarks/anatomy.py

prints the tables of docs/benchmarks.md.
"""

import numpy as np
from reconstruction import SHARED, print_table

import craniometrics
import cranioshape


def main():
    model = cranioshape.load_model().part("cranium")
    ours, theirs = craniometrics.of_model(model), craniometrics.of_howells(SHARED / "data/tables/howells.csv")

    def beside(key):
        (mean, sd), (least, most, pooled) = ours[key], theirs[key]
        return {
            "Model's mean": f"{mean:.1f}",
            "Howells's means": f"{least:.1f} to {most:.1f}",
            "Model's SD": f"{sd:.1f}",
            "Howells's SD": f"{pooled:.1f}",
            "Ratio": f"{sd / pooled:.2f}",
        }

    def soundness(shapes):
        turned, thinnest = np.transpose([craniometrics.flaws(model, shape) for shape in shapes])
        anywhere = [((shape.cell_vectors * model.mean.cell_vectors).sum(1) < 0).mean() for shape in shapes]
        return {
            "Turned triangles of the wall": f"{turned.max():.0f}",
            "Turned anywhere, %": f"{100 * max(anywhere):.2f}",
            "Thinnest wall, mm": f"{thinnest.min():.1f}",
        }

    print_table(beside, {name: key for key, name in craniometrics.NAMES.items()})
    modes = {f"mode {mode + 1} at ±3 SD": [model.mode(mode, sd) for sd in (-3, 3)] for mode in range(5)}
    print_table(soundness, {"mean": [model.mean]} | modes)


if __name__ == "__main__":
    main()
