"""How long the panels take to answer, in the test host, with the shipped model or another.

    PYTHONPATH=Testing python Testing/benchmarks/panel.py [MODEL] [--segment SCAN]
    PYTHONPATH=Testing python Testing/benchmarks/panel.py --reconstruct CT [--resample]
    PYTHONPATH=Testing python Testing/benchmarks/panel.py --face SCAN
    PYTHONPATH=Testing python Testing/benchmarks/panel.py --whole FEATURE FILE...

prints the table of docs/slicer.md. A time runs from the widget's signal until the mesh, its normals, the point lists
and the panel are up to date. It leaves out rendering, which the host does in software.
With a scan, further rows say how long the Segment section holds the interface up, which the work itself does not.

With --reconstruct, each row is the longest time for which a step of SkullReconstruct keeps the event loop from
turning. --resample first brings the CT to 512 x 512 x 250 voxels. That is done in another process, so that the
panel has to import scipy itself.

--whole prints the seconds from a feature's start until its result is in the scene, for large.py.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from operator import attrgetter
from pathlib import Path

import numpy as np
import slicer
import vtk  # noqa: F401  (Slicer has loaded all of it by the time a panel opens)
from PySide6 import QtCore

import cranioshape
from host import Application, scenery, user
from host.finder import module_scripts

ROOT = Path(__file__).resolve().parents[2]
MOVES = np.resize([1.0, 2.0, 3.0], 60)
IN_LOGIC = {"segment": "segmenter.segment", "register": "registration.register", "face": "predict"}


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


def longest(name, action, done=lambda: True):
    """Do something, and run the event loop until it is done."""
    times, begun = [], time.perf_counter()
    while not times or not done():
        start, processor = time.perf_counter(), time.process_time()
        QtCore.QCoreApplication.processEvents() if times else action()
        times.append((time.perf_counter() - start, time.process_time() - processor))
        time.sleep(0.005)
    clock, processor = 1000 * np.max(times, axis=0)
    print(f"| {name} | {clock:.0f} | {processor:.0f} | {time.perf_counter() - begun:.1f} |", flush=True)


def measure_reconstruction(app, file, folder):
    scan = slicer.modules.volumes.logic().AddArchetypeVolume(str(file), "Scan", 0)
    panel = app.open_panel("SkullReconstruct")
    logic, shaping = panel.logic, panel.logic.shaping
    print("| Action | Longest block (ms) | Its processor time (ms) | In all (s) |\n|---|---|---|---|")

    def update(name):
        longest(name, lambda: user.press(panel.ui.reconstructButton), lambda: panel.ui.reconstructButton.enabled)
        assert not panel.ui.errorLabel.text, panel.ui.errorLabel.text

    def export():
        logic.exporter.start(folder / "exported")
        panel.export._progress.follow()

    update("Reconstruct")
    start = np.multiply(logic.defects[0]["point_lps_mm"], (-1, -1, 1))
    longest("Add the first point", lambda: shaping.add_point(start))
    guide = panel.landmarks.ui
    longest("Open the landmarks", lambda: user.unfold(guide.section), lambda: guide.placeButton.enabled)
    longest("Go to the next landmark", lambda: user.press(guide.skipButton))
    longest("Show the envelope", shaping.show_envelope)
    longest("Show an alternative", lambda: shaping.show_sample(1))
    shaping.show_sample(0)
    print("\n| Action | Median (ms) | 95th percentile (ms) | Median processor time (ms) |\n|---|---|---|---|")
    row("Drag a point, with the envelope", lambda step: shaping.points.SetNthControlPointPosition(0, *(start + step)))
    print("\n| Action | Longest block (ms) | Its processor time (ms) | In all (s) |\n|---|---|---|---|")
    shaping.remove_points()
    logic.with_maps, logic.design, logic.exporter.case = True, cranioshape.Design(), "benchmark"
    update("Update, with maps and a design")
    for text in user.entries(panel.ui.viewBox):
        longest(f"Show: {text}", lambda text=text: user.choose(panel.ui.viewBox, text))
    longest("Export", export, lambda: not logic.exporter.running)
    assert logic.exporter.note, panel.export.ui.errorLabel.text
    count, live = (node.GetPolyData().GetNumberOfPoints() for node in (logic.shown.skull, logic.shown.live))

    bone = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", "Bone")
    bone.CreateDefaultDisplayNodes()
    bone.SetReferenceImageGeometryParameterFromVolumeNode(scan)
    key = bone.GetSegmentation().AddEmptySegment("bone")
    voxels = (slicer.util.arrayFromVolume(scan) > 250).view(np.uint8)
    slicer.util.updateSegmentBinaryLabelmapFromArray(voxels, bone, key, scan)
    logic.with_maps, logic.design = False, None
    longest("Choose a segmentation", lambda: user.choose(panel.ui.sourceSelector, "Bone"))
    update("Reconstruct it")
    scenery.put_under_a_warp(scan)
    user.choose(panel.ui.sourceSelector, "Scan")
    update("Reconstruct the scan under a non-linear transform")
    print(f"\n{scan.GetImageData().GetDimensions()} voxels, {count} points of bone, {live} of the live surface")


def measure_face(app, file):
    scan = slicer.modules.volumes.logic().AddArchetypeVolume(str(file), "Scan", 0)
    panel = app.open_panel("FacePrediction")
    logic, known = panel.logic, panel.known.ui
    print("| Action | Median (ms) | 95th percentile (ms) | Median processor time (ms) |\n|---|---|---|---|")
    row("Predict a face", lambda _: logic.predict(scan), [0])
    row("Move the build's slider", lambda sd: user.drag(known.buildSlider, sd))
    user.tick(panel.ui.markersCheck)
    logic.choose_view("sd_mm")
    row("Move a depth's slider, with markers and colours", lambda mm: user.drag(known.depthSlider, 5 + mm))
    logic.known.add_point(start := max(slicer.util.arrayFromModelPoints(logic.skin), key=lambda point: point[1]).copy())
    row("Drag a skin point", lambda step: logic.known.points.SetNthControlPointPosition(0, *(start + step)))
    logic.choose_view("gallery")
    row("Move the build's slider in the gallery", lambda sd: user.drag(known.buildSlider, sd))


def measure_whole(app, feature, *files):
    from cranioshape.scene import display  # it needs the host

    def node(file):
        if file.endswith(".nrrd"):
            return slicer.modules.volumes.logic().AddArchetypeVolume(file, "Scan", 0)
        return scenery.add_model("Mesh", display.in_scene([cranioshape.read_mesh(file)]))

    def reconstruct(source):
        logic.choose_source(source)
        logic.update()

    logic = app.open_panel(
        {"reconstruct": "SkullReconstruct", "face": "FacePrediction"}.get(feature, "SkullModel")
    ).logic
    action = reconstruct if feature == "reconstruct" else attrgetter(IN_LOGIC[feature])(logic)
    nodes, begun = list(map(node, files)), time.perf_counter()
    action(*nodes)
    print(time.perf_counter() - begun)


RESAMPLE = """
import sys, numpy as np, SimpleITK as sitk
scan, size = sitk.ReadImage(sys.argv[1]), (512, 512, 250)
spacing = (np.multiply(scan.GetSpacing(), np.subtract(scan.GetSize(), 1)) / np.subtract(size, 1)).tolist()
grid = scan.GetOrigin(), spacing, scan.GetDirection()
sitk.WriteImage(sitk.Resample(scan, size, sitk.Transform(), sitk.sitkLinear, *grid, -1000), sys.argv[2])
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", type=Path)
    parser.add_argument("--segment", type=Path, metavar="SCAN")
    parser.add_argument("--reconstruct", type=Path, metavar="CT")
    parser.add_argument("--face", type=Path, metavar="SCAN")
    parser.add_argument("--resample", action="store_true")
    parser.add_argument("--whole", nargs="+", metavar=("FEATURE", "FILE"))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        app = Application(Path(scratch))
        app.load_modules(module_scripts(ROOT))
        if file := args.reconstruct:
            if args.resample:
                file = Path(scratch, "fine.nrrd")
                subprocess.run([sys.executable, "-c", RESAMPLE, args.reconstruct, file], check=True)
            measure_reconstruction(app, file, Path(scratch))
        elif args.whole:
            measure_whole(app, *args.whole)
        elif args.face:
            measure_face(app, args.face)
        else:
            panel = app.open_panel("SkullModel")
            panel.logic.open(args.model)
            measure(panel)
            if args.segment:
                measure_segmentation(panel.logic.segmenter, args.segment, Path(scratch, "segmented"))
        app.close_panels()


if __name__ == "__main__":
    main()
