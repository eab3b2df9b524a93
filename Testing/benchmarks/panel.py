"""How long SkullModel's panel takes to answer, in the test host, with the shipped model or another.

    PYTHONPATH=Testing python Testing/benchmarks/panel.py [MODEL] [--segment SCAN]

prints the table of docs/slicer.md. A time runs from the widget's signal until the mesh, its normals, the point lists
and the panel are up to date. It leaves out rendering, which the host does in software.
With a scan, further rows say how long the Segment section holds the interface up, which the work itself does not.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import slicer

import cranioshape
from host import Application, user

ROOT = Path(__file__).resolve().parents[2]
MOVES = np.resize([1.0, 2.0, 3.0], 60)


def row(name, action, values=MOVES):
    times = []
    for value in values:
        start, processor = time.perf_counter(), time.process_time()
        action(value)
        times.append((time.perf_counter() - start, time.process_time() - processor))
    clock, processor = 1000 * np.transpose(times)
    print(f"| {name} | {np.median(clock):.0f} | {np.percentile(clock, 95):.0f} | {np.median(processor):.0f} |")


def measure(panel):
    logic, ui, model = panel.logic, panel.explore.ui, panel.logic.model
    print(f"{len(model.mean.points)} vertices, {model.rank} modes\n")
    print("| Action | Median (ms) | 95th percentile (ms) | Median processor time (ms) |\n|---|---|---|---|")

    def slide(sd):
        user.drag(panel.explore.rows[0].slider, sd)

    row("Move a mode's slider", slide)
    logic.show_landmarks()
    logic.choose_view("variability_mm")
    if model.joint:
        row("Move the mouth's slider", lambda step: user.drag(ui.mouthSlider, 8 * step))
    places = np.random.default_rng(0).choice(model.mean.points, 10)
    places = np.pad(places, ((0, 0), (0, 3 - model.mean.dimension))) * (-1, -1, 1)
    row("Pin a point", logic.pins.pin_point, places)
    row("Move a slider, with ten pins, landmarks, colours and the mouth open", slide)
    start = np.array(logic.pin_points.GetNthControlPointPosition(0))
    row("Drag a pin", lambda step: logic.pin_points.SetNthControlPointPosition(0, *(start + step)))


def measure_segmentation(logic, file, folder):
    cranioshape.segment(file).save(folder)
    scan = slicer.modules.volumes.logic().AddArchetypeVolume(str(file), "Scan", 0)

    def start(_):
        logic.start(scan)
        logic.cancel()

    row("Start a segmentation and cancel it", start, range(3))
    row("Add a segmentation to the scene", lambda _: logic.present(folder, scan), range(3))
    row("Switch between bones and uncertainty", logic.choose_view, ["sd_mm", "bones"] * 3)
    row("Turn to the Frankfort position or back", logic.turn_upright, [True, False] * 3)
    row("Show the segments as edited", logic.choose_view, ["segments"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", type=Path)
    parser.add_argument("--segment", type=Path, metavar="SCAN")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        app = Application(Path(scratch))
        app.load_modules([ROOT / "SkullModel/SkullModel.py"])
        panel = app.open_panel("SkullModel")
        panel.logic.open(args.model)
        measure(panel)
        if args.segment:
            measure_segmentation(panel.logic.segmenter, args.segment, Path(scratch, "segmented"))
        app.close_panels()


if __name__ == "__main__":
    main()
