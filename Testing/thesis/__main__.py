"""Run the thesis's experiments, print their findings, and draw their figures into a folder.

cd Testing && python -m thesis ../docs/figures
"""

import argparse
from pathlib import Path

from matplotlib.figure import Figure

from thesis import heads, models, variational, warps

DATA = Path(__file__).resolve().parents[3] / "shared/data"
EXPERIMENTS = {
    run.__name__: run
    for run in (
        models.conditioning,
        warps.corners,
        warps.kernels,
        warps.levels,
        warps.statistical_prior,
        heads.two_t1s,
        warps.inversion,
        models.robust_loss,
        models.label_transfer,
        models.local_fitting,
        models.bandwidth,
        heads.nose,
        variational.missing_finger,
    )
}

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("folder", type=Path)
parser.add_argument("--only", nargs="+", choices=EXPERIMENTS, default=EXPERIMENTS)
args = parser.parse_args()
args.folder.mkdir(parents=True, exist_ok=True)
for name in args.only:
    experiment, figure = EXPERIMENTS[name](DATA), Figure(layout="constrained")
    print(name, *(f"  {finding}: {value:.3g}" for finding, value in experiment.findings.items()), sep="\n", flush=True)
    if experiment.draw:
        experiment.draw(figure)
        figure.savefig(args.folder / f"{name}.png", dpi=90)
