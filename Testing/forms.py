"""One head in the forms in which files really arrive. Each function writes one into a folder, and returns its path.

NIfTI headers are written here from the specification, and not by the library that reads them.
"""

import gzip
import struct
from functools import partial

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.uid import RLELossless
from scipy import ndimage
from scipy.spatial.transform import Rotation
from vtkmodules import vtkFiltersCore, vtkIOGeometry, vtkIOLegacy, vtkIOPLY, vtkIOXML
from vtkmodules.vtkCommonCore import vtkStringArray

import dicom_files
from cranioshape import Surface
from cranioshape.geometry.polydata import from_polydata, to_polydata
from cranioshape.geometry.surface import join
from cranioshape.geometry.volume import Grid, Volume

FLIP = np.array([-1.0, -1, 1])


def saved(image, folder, name="head.nrrd"):
    """Under any name, whatever ITK makes of its capitals."""
    plain = folder / f"plain.{name.lower().partition('.')[2]}"
    sitk.WriteImage(image, plain, name.lower().endswith((".gz", ".mha")), 1)
    (folder / name).parent.mkdir(exist_ok=True)
    return plain.rename(folder / name)


def changed(change):
    return lambda image, folder: saved(Volume(change(sitk.GetArrayFromImage(image)), Grid.of(image)).to_image(), folder)


def on_grid(image, steps):
    """Resampled onto a lattice with these steps (3, 3), which need not be at right angles."""
    volume = Volume.of(image)
    index = volume.grid.corners @ np.linalg.inv(steps)
    grid = Grid(tuple(np.ptp(index, axis=0).astype(int) + 1), index.min(0) @ steps, steps)
    matrix, offset = steps @ np.linalg.inv(volume.grid.steps), volume.grid.to_index(grid.origin)
    low = float(volume.values.min())
    values = ndimage.affine_transform(volume.values, matrix.T, offset, grid.shape, np.float32, 1, cval=low)
    return Volume(np.rint(values).astype(volume.values.dtype), grid)


def tilted(image, degrees=20):
    steps = Grid.of(image).steps.copy()
    steps[1] = Rotation.from_rotvec([degrees, 0, 0], degrees=True).apply(steps[1])
    return on_grid(image, steps)


def nifti(volume, path, *, q_code=0, s_code=1, order="<", axes=3, hand=1.0, slope=1.0, unit_mm=1.0):
    """The sform has the grid. The qform has no turn at all."""
    header, values = bytearray(352), np.rint(volume.values / slope).astype(f"{order}i2")
    rows = np.column_stack([*volume.grid.steps[::-1], volume.grid.origin]) * FLIP[:, None] / unit_mm
    struct.pack_into(f"{order}i36x8h14x2h", header, 0, 348, axes, *values.shape[::-1], 1, 1, 1, 1, 4, 16)
    steps = volume.grid.spacing[::-1] / unit_mm
    struct.pack_into(f"{order}10f7xB", header, 76, hand, *steps, 1, 1, 1, 1, 352, slope, 1 if unit_mm == 1000 else 2)
    struct.pack_into(f"{order}2h24x12f16x4s", header, 252, q_code, s_code, *rows.ravel(), b"n+1")
    content = bytes(header) + values.tobytes()
    path.write_bytes(gzip.compress(content, 1) if path.suffix == ".gz" else content)
    return path


def nrrd_in_ras(image, folder):
    volume = Volume.of(image)

    def vector(values):
        return "({},{},{})".format(*values * FLIP)

    header = [
        "NRRD0004", "type: short", "dimension: 4", "space: right-anterior-superior", "endian: big", "encoding: raw",
        "sizes: {} {} {} 1".format(*image.GetSize()), "kinds: domain domain domain list", "data file: voxels.raw",
        f"space directions: {' '.join(map(vector, volume.grid.steps[::-1]))} none",
        f"space origin: {vector(volume.grid.origin)}",
    ]  # fmt: skip
    volume.values.astype(">i2").tofile(folder / "voxels.raw")
    (folder / "head.nhdr").write_bytes("\r\n".join([*header, ""]).encode())
    return folder / "head.nhdr"


def dicom(image, folder, *, tilt=0.0, uneven=False, pack=list, syntax=None):
    """Nested, without endings, and with a scout, a short series and stray files beside it."""
    volume = Volume.of(image)
    low, high, step = volume.grid.corners.min(0), volume.grid.corners.max(0), volume.grid.spacing.min()
    slant, depth = np.radians(tilt), np.abs([low[1], high[1]]).max()
    ends = low[2] + np.tan(slant) * low[1], high[2] + np.tan(slant) * high[1] + 1e-3
    gaps = np.resize([1, 0.5, 1.3, 0.7] if uneven else [1], int(np.ptp(ends) / step * 2 + depth))
    heights = ends[0] + np.r_[0, gaps.cumsum()] * volume.grid.spacing[0]
    shape = int((high[1] - low[1]) / np.cos(slant) / step) + 1, int((high[0] - low[0]) / step) + 1

    def scene(points):
        return np.where(volume.grid.holds(points), volume.at(points), -1000).clip(-1024, 3071)

    options = {"tilt": tilt, "scene": scene, "shape": shape, "spacing": (step, step)}
    slices = dicom_files.slices(heights[heights < ends[1]], corner=(low[0], low[1] / np.cos(slant)), **options)
    for path in dicom_files.write(folder / "disc/ST0/SE2", pack(slices)):
        if syntax:
            data = pydicom.dcmread(path)
            data.compress(syntax)
            data.save_as(path)
    dicom_files.write(folder / "disc/ST0/SE1", [*dicom_files.scout(), *dicom_files.slices([0, 5], SeriesNumber=9)])
    dicom_files.write_index(folder / "disc/DICOMDIR")
    (folder / "disc/ST0/SE2/viewer.exe").write_bytes(b"MZ" * 999)
    return folder / "disc"


def with_body(image, folder, length=500.0):
    """Above a synthetic chest, with rings for ribs, a rod for the spine and bars for the shoulders."""
    volume = Volume.of(sitk.DICOMOrient(image, "LPS"))
    sides, below = (np.array([60, length]) / volume.grid.spacing[[2, 0]]).astype(int)
    values = np.pad(volume.values, ((below, 0), (0, 0), (sides, sides)), constant_values=-1000)
    y, x = ((np.arange(n) - n / 2) * step for n, step in zip(values.shape[1:], volume.grid.spacing[1:], strict=True))
    radius, spine = np.hypot(x / 1.5, y[:, None]), np.hypot(x, y[:, None] - 50) < 17
    for level, mm in enumerate(np.arange(below, 0, -1) * volume.grid.spacing[0]):
        chest, bars = mm > 90, (100 < mm < 118) & (np.abs(y[:, None]) < 9) & (np.abs(x) < 160)
        bone = spine | bars | (chest and mm % 26 < 11) & (np.abs(radius - 82) < 4)
        values[level] = np.where(bone, 900, np.where(radius < (97 if chest else 45), 30, -1000))
    origin = volume.grid.to_world(np.array([-below, 0, -sides]))
    return saved(Volume(values, Grid(values.shape, origin, volume.grid.steps)).to_image(), folder)


def _padded(fill, dtype):
    def change(values):
        rows, columns = np.indices(values.shape[1:]) / np.reshape(values.shape[1:], (2, 1, 1)) - 0.5
        return np.where((np.hypot(rows, columns) > 0.5) & (values < -900), fill, values).astype(dtype)

    return changed(change)


def _oriented(code):
    return lambda image, folder: saved(sitk.DICOMOrient(image, code), folder)


def _oblique(image, folder):
    turn = Rotation.from_rotvec([0.3, -0.2, 0.5]).as_matrix()
    return saved(on_grid(image, turn * Grid.of(image).spacing.min()).to_image(), folder)


def _nifti(name="head.nii", grid=Volume.of, **options):
    return lambda image, folder: nifti(grid(image), folder / name, **options)


CT = {
    "NIfTI, in capitals, under a path with spaces and accents": partial(saved, name="Zoë é 头/HEAD 1.Nii.GZ"),
    "MetaImage": partial(saved, name="head.MHA"),
    "NRRD in RAS, detached, big-endian, with a trailing axis": nrrd_in_ras,
    "NIfTI with a trailing axis, big-endian, rescaled": _nifti(axes=4, order=">", slope=0.5),
    "NIfTI in metres": _nifti(unit_mm=1000.0),
    "sagittal axis order": _oriented("PIR"),
    "left-handed axes": _oriented("RPS"),
    "oblique axes": _oblique,
    "gantry tilt in NRRD": lambda image, folder: saved(tilted(image).to_image(), folder),
    "gantry tilt in NIfTI's sform": _nifti("head.nii.gz", tilted),
    "gantry tilt in the sform, beside a qform": _nifti(
        grid=lambda image: tilted(sitk.DICOMOrient(image, "LPS")), q_code=1
    ),
    "float64": changed(lambda values: values.astype(float)),
    "int64": changed(lambda values: values.astype(np.int64)),
    "uint16, shifted by 1024": changed(lambda values: (values + 1024).clip(0).astype(np.uint16)),
    "padded with -3024": _padded(-3024, np.int16),
    "padded with -32768": _padded(-32768, np.int16),
    "padded with 32767": _padded(32767, np.int16),
    "padded with NaN": _padded(np.nan, np.float32),
    "padded with infinity": _padded(np.inf, np.float32),
    "DICOM": dicom,
    "DICOM, multi-frame": partial(dicom, pack=dicom_files.multi_frame),
    "DICOM, compressed": partial(dicom, syntax=RLELossless),
    "DICOM with gantry tilt and uneven steps": partial(dicom, tilt=18.5, uneven=True),
}
WHOLE_HEAD = {"with shoulders and chest": with_body}


def _sides(values):
    return values * (1 + (np.arange(values.shape[2]) > values.shape[2] / 2)).astype(np.uint8)


def segmentation(mask, folder, names=("Skull", "mandible", "Brain"), cropped=False):
    """As Slicer saves it. The first two names share the bone, and the third overlaps it in a layer of its own."""
    bone, grid = sitk.GetArrayFromImage(mask), Grid.of(mask)
    inner = np.zeros_like(bone)
    inner[tuple(slice(size // 3, -size // 6) for size in bone.shape)] = 1
    layers = np.stack([_sides(bone), inner], axis=-1) if len(names) > 2 else _sides(bone)
    box = ndimage.find_objects(bone)[0] if cropped else tuple(slice(0, size) for size in bone.shape)
    image = Volume(layers[box], grid.crop(box)).to_image()
    for number, name in enumerate(names):
        fields = {"ID": f"Segment_{number}", "Name": name, "LabelValue": 1 + number % 2, "Layer": number // 2}
        for key, value in fields.items():
            image.SetMetaData(f"Segment{number}_{key}", str(value))
    to_ras = np.column_stack([*grid.steps[::-1], grid.origin]) * FLIP[:, None]
    geometry = [*to_ras.ravel(), 0, 0, 0, 1, *(end for size in mask.GetSize() for end in (0, size - 1))]
    stated = "".join(f"{number};" for number in geometry)
    image.SetMetaData("Segmentation_ConversionParameters", f"Reference image geometry|{stated}|Its scan.&")
    return saved(image, folder, "head.seg.nrrd")


MASK = {
    "0 and 255": changed(lambda values: values * np.uint8(255)),
    "many labels": changed(lambda values: values * (1 + np.arange(values.shape[1]) // 6)[:, None].astype(np.int32)),
    "over a hundred labels": changed(
        lambda values: values * (1000 + np.arange(values.shape[1]))[:, None].astype(np.int32)
    ),
    "float, with NaN around it": changed(lambda values: np.where(values, 1, np.nan).astype(np.float32)),
    "-1000 and 1000": changed(lambda values: np.where(values, 1000, -1000).astype(np.int16)),
    "left-handed, in another axis order": _oriented("SLA"),
    "a trailing axis": _nifti(axes=4),
    "segments": partial(segmentation, names=("Segment_1", "Segment_2")),
    "segments in layers, with a brain": segmentation,
    "segments, cropped by Slicer": partial(segmentation, names=("left half", "right half"), cropped=True),
}


def written(mesh, folder, name="head.stl", text=False, ras=False):
    polydata = to_polydata(mesh.moved_to((mesh.points * (FLIP if ras else 1)).astype(np.float32)))
    ending, path, mark = name[-3:].lower(), folder / name, f"3D Slicer output. SPACE={'RAS' if ras else 'LPS'}"
    writer = {
        "stl": vtkIOGeometry.vtkSTLWriter, "ply": vtkIOPLY.vtkPLYWriter, "obj": vtkIOGeometry.vtkOBJWriter,
        "vtk": vtkIOLegacy.vtkPolyDataWriter, "vtp": vtkIOXML.vtkXMLPolyDataWriter,
    }[ending]()  # fmt: skip
    if ending in ("stl", "ply", "vtk"):
        (writer.SetFileTypeToASCII if text else writer.SetFileTypeToBinary)()
        (writer.AddComment if ending == "ply" else writer.SetHeader)(mark)
    if ending == "vtp":
        polydata.GetFieldData().AddArray(field := vtkStringArray(name="SPACE"))
        field.InsertNextValue(mark[-3:])
    writer.SetInputData(polydata)
    writer.SetFileName(str(plain := folder / f"plain.{ending}"))
    writer.Write()
    path.write_bytes(f"# {mark}\n".encode() * (ending == "obj") + plain.read_bytes())
    return path


def _spoilt(change, name="head.ply"):
    return lambda mesh, folder: written(change(mesh, np.random.default_rng(0)), folder, name)


def _filtered(mesh, each):
    each.SetInputData(to_polydata(mesh))
    each.Update()
    return from_polydata(each.GetOutput())


def with_triangles(mesh, count):
    """About so many."""
    while len(mesh.cells) < 0.95 * count:
        edges, numbers = np.unique(
            np.sort(mesh.cells[:, [[0, 1], [1, 2], [2, 0]]]).reshape(-1, 2), axis=0, return_inverse=True
        )
        six = np.hstack([mesh.cells, len(mesh.points) + numbers.reshape(-1, 3)])
        points = np.vstack([mesh.points, mesh.points[edges].mean(1)])
        mesh = Surface(points, six[:, [0, 3, 5, 1, 4, 3, 2, 5, 4, 3, 4, 5]].reshape(-1, 3))
    if len(mesh.cells) < 1.3 * count:
        return mesh
    return _filtered(mesh, vtkFiltersCore.vtkQuadricDecimation(target_reduction=1 - count / len(mesh.cells)))


def _quads(mesh, folder):
    """Neighbouring triangles that follow each other in the list are joined, with texture numbers as OBJ has them."""
    lines, cells, number = [f"v {x} {y} {z}" for x, y, z in mesh.points.tolist()], (mesh.cells + 1).tolist(), 0
    lines.append("vt 0 0")
    while number < len(cells):
        face, other = cells[number], cells[(number + 1) % len(cells)]
        if is_quad := len(set(face) & set(other)) == 2 and number + 1 < len(cells):
            start = next(place for place, corner in enumerate(face) if corner not in other)
            face = np.roll(face, -start).tolist()
            face.insert(2, *(set(other) - set(face)))
        lines.append("f " + " ".join(f"{corner}/1" for corner in face))
        number += 1 + is_quad
    (folder / "head.obj").write_bytes("\r\n".join(lines).encode())
    return folder / "head.obj"


def _islands(mesh, rng):
    corners = (
        np.array([[0, 0, 0], [4.0, 0, 0], [0, 4, 0], [0, 0, 4]]),
        np.array([[0, 2, 1], [0, 1, 3], [1, 2, 3], [0, 3, 2]]),
    )
    places = mesh.centroid + np.vstack([rng.normal(0, 15, (3, 3)), [[0, 0, 900], [-4000, 0, 0], [130, 130, 0]]])
    whole = join([mesh, *(Surface(corners[0] + place, corners[1]) for place in places)])
    return whole.moved_to(np.vstack([whole.points, [1e6, 0, 0]]))


def _fins(mesh, rng):
    some = rng.choice(len(mesh.cells), len(mesh.cells) // 200, replace=False)
    tips = mesh.points[mesh.cells[some, 0]] + mesh.normals[mesh.cells[some, 0]]
    fins = np.column_stack([mesh.cells[some, :2], len(mesh.points) + np.arange(len(some))])
    return Surface(np.vstack([mesh.points, tips]), np.vstack([mesh.cells, fins, mesh.cells[some + 1 - 2 * (some > 0)]]))


def _mixed(mesh, rng):
    return Surface(mesh.points, np.where(rng.random((len(mesh.cells), 1)) < 0.4, mesh.cells[:, ::-1], mesh.cells))


MESH = {
    "text STL, in capitals, marked RAS": partial(written, name="HEAD é.STL", text=True, ras=True),
    "binary STL, marked RAS": partial(written, ras=True),
    "text PLY": partial(written, name="head.PLY", text=True),
    "binary PLY, marked RAS": partial(written, name="head.ply", ras=True),
    "OBJ, marked RAS": partial(written, name="head.OBJ", ras=True),
    "VTK, marked RAS": partial(written, name="head.VTK", ras=True),
    "VTP, marked RAS": partial(written, name="head.VTP", ras=True),
    "quads": _quads,
    "inside out": _spoilt(lambda mesh, _: mesh.flipped()),
    "faces that disagree on the outside": _spoilt(_mixed),
    "each face twice, once for each side": _spoilt(lambda mesh, _: join([mesh, mesh.flipped()])),
    "doubled vertices": _spoilt(
        lambda mesh, _: Surface(mesh.points[mesh.cells.ravel()], np.arange(mesh.cells.size).reshape(-1, 3))
    ),
    "open, with one face in 200 missing": _spoilt(
        lambda m, rng: Surface(m.points, m.cells[rng.random(len(m.cells)) > 0.005])
    ),
    "open at the bottom": _spoilt(lambda mesh, _: mesh.part(mesh.points[:, 2] > mesh.points[:, 2].min() + 3)),
    "non-manifold, with fins and doubled faces": _spoilt(_fins),
    "stray islands, near and far": _spoilt(_islands),
}
SIZES = {
    f"{count:,} triangles": _spoilt(lambda mesh, _, count=count: with_triangles(mesh, count), "head.stl")
    for count in (5000, 50_000, 5_000_000)
}


def mesh_of(mask, triangles=300_000):
    """As a segmentation's surface is exported: smoothed, and with fewer faces."""
    volume = Volume.of(mask).pad(0)
    mesh = Volume(ndimage.gaussian_filter(volume.values.astype(np.float32), 0.7), volume.grid).isosurface(0.5)
    return with_triangles(mesh, min(triangles, len(mesh.cells)))
