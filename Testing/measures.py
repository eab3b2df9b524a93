"""Measurements of a saved result against the truth. They read the files, and share no code with the product."""

import importlib.util
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkImageData, vtkPolyData, vtkStaticCellLocator
from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D
from vtkmodules.vtkIOGeometry import vtkSTLReader
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader


def load_tool(shared, name):
    """Import one of the scoring tools in ../shared/tools."""
    spec = importlib.util.spec_from_file_location(name, Path(shared, "tools", f"{name}.py"))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def read_surface(path):
    """Points, triangles and point arrays of an STL (welded, as any consumer reads it) or a VTP."""
    reader = vtkSTLReader() if Path(path).suffix == ".stl" else vtkXMLPolyDataReader()
    reader.SetFileName(str(path))
    reader.Update()
    data = reader.GetOutput().GetPointData()
    arrays = {data.GetArrayName(i): vtk_to_numpy(data.GetArray(i)).copy() for i in range(data.GetNumberOfArrays())}
    return *_arrays(reader.GetOutput()), arrays


def _arrays(polydata):
    triangles = vtk_to_numpy(polydata.GetPolys().GetConnectivityArray()).reshape(-1, 3).astype(np.int64)
    return vtk_to_numpy(polydata.GetPoints().GetData()).astype(float), triangles


def index_to_world(image):
    return (np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()).T


def value_at(image, points, order=0):
    index = (points - image.GetOrigin()) @ np.linalg.inv(index_to_world(image))
    return ndimage.map_coordinates(sitk.GetArrayViewFromImage(image), index.T[::-1], np.float32, order, "nearest")


def crop_around(image, points, margin_mm):
    index = (points - image.GetOrigin()) @ np.linalg.inv(index_to_world(image))
    reach = margin_mm / np.array(image.GetSpacing())
    low, high = np.maximum(index.min(0) - reach, 0), np.minimum(index.max(0) + reach, image.GetSize())
    return image[tuple(slice(int(a), int(b)) for a, b in zip(low, high, strict=True))]


def mask_surface(mask):
    """The surface of a mask, blurred by half a voxel so that its steps do not count as shape."""
    values = ndimage.gaussian_filter((sitk.GetArrayViewFromImage(mask) != 0).astype(np.float32), 0.6)
    return level_surface(mask, values, 0.5)


def level_surface(image, values, level):
    """Where some values on an image's grid pass a level."""
    grid, contour = vtkImageData(), vtkFlyingEdges3D()
    grid.SetDimensions(image.GetSize())
    grid.GetPointData().SetScalars(numpy_to_vtk(values.ravel()))
    contour.SetInputData(grid)
    contour.SetValue(0, level)
    contour.Update()
    points, triangles = _arrays(contour.GetOutput())
    return points @ index_to_world(image) + image.GetOrigin(), triangles


def vertex_normals(points, triangles):
    a, b, c = points[triangles.T]
    normals = np.zeros_like(points)
    for corner in triangles.T:
        np.add.at(normals, corner, np.cross(b - a, c - a))
    return normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-12)


def distance_to(surface, queries):
    """Point-to-triangle distances, over the triangles with the nearest centres."""
    corners = surface[0][surface[1]]
    nearest = cKDTree(corners.mean(1), balanced_tree=False).query(queries, 6, workers=-1)[1]
    a, b, c = np.moveaxis(corners[nearest] - queries[:, None, None], 2, 0)
    normal = np.cross(b - a, c - a)
    over, to_edge = np.ones(nearest.shape, bool), np.inf
    for start, end in ((a, b), (b, c), (c, a)):
        edge = end - start
        over &= (np.cross(start, end) * normal).sum(-1) > 0
        along = (-(start * edge).sum(-1) / np.maximum((edge**2).sum(-1), 1e-12)).clip(0, 1)
        to_edge = np.minimum(to_edge, np.linalg.norm(start + along[..., None] * edge, axis=-1))
    to_plane = np.abs((a * normal).sum(-1)) / np.maximum(np.linalg.norm(normal, axis=-1), 1e-12)
    return np.where(over, to_plane, to_edge).min(1)


def by_area(surface, count, keep):
    """The centres of triangles drawn in proportion to their area, from those whose centres pass `keep`."""
    corners = surface[0][surface[1]]
    centres, areas = corners.mean(1), np.linalg.norm(np.cross(*np.diff(corners, axis=1).swapaxes(0, 1)), axis=1)
    total = np.cumsum(areas * keep(centres))
    return centres[np.searchsorted(total, (np.arange(count) + 0.5) * total[-1] / count)]


def solid_report(path, crossings=True):
    """What a printer would say of an STL. A void or an inward shell has a negative volume."""
    points, triangles, _ = read_surface(path)
    start, end = triangles.ravel(), triangles[:, [1, 2, 0]].ravel()
    forward, backward = np.sort(start * len(points) + end), np.sort(end * len(points) + start)
    count, shell = connected_components(sparse.coo_array((np.ones(len(start)), (start, end)), (len(points),) * 2))
    a, b, c = (points - points.mean(0))[triangles.T]
    volumes = np.bincount(shell[triangles[:, 0]], (np.cross(a, b) * c).sum(1) / 6, count)
    return {
        "watertight": bool(np.array_equal(forward, backward) and np.diff(forward).all()),
        "shell_volumes": volumes.tolist(),
        "crossings": count_crossings(points, triangles) if crossings else None,
    }


def count_crossings(points, triangles):
    """How often an edge pierces a triangle with which it shares no corner."""
    corners = points[triangles]
    centres = corners.mean(1)
    reach = 2 * np.linalg.norm(corners - centres[:, None], axis=2).max()
    pairs, crossings = cKDTree(centres).query_pairs(reach, output_type="ndarray"), 0
    low, high = corners.min(1), corners.max(1)
    for batch in np.array_split(pairs, len(pairs) // 500_000 + 1):
        for axis in range(3):
            first, second = batch.T
            batch = batch[(low[first, axis] <= high[second, axis]) & (low[second, axis] <= high[first, axis])]
        batch = batch[~(triangles[batch[:, 0], :, None] == triangles[batch[:, 1], None]).any((1, 2))]
        for first, second in (batch.T, batch.T[::-1]):
            for i in range(3):
                origin, direction = corners[first, i], corners[first, i - 1] - corners[first, i]
                a, b, c = np.moveaxis(corners[second] - origin[:, None], 1, 0)
                turns = np.array([(np.cross(p, q) * direction).sum(1) for p, q in ((a, b), (b, c), (c, a))])
                along = (np.cross(a, b) * c).sum(1) / np.where(turns.sum(0) == 0, np.inf, turns.sum(0))
                inside = (turns > 1e-9).all(0) | (turns < -1e-9).all(0)
                crossings += int((inside & (along > 1e-6) & (along < 1 - 1e-6)).sum())
    return crossings


class Truth:
    """The true surfaces around a defect."""

    def __init__(self, defective, implant, around):
        self.centre = _centre(defective, implant)
        defective, implant = (crop_around(mask != 0, around, 12.0) for mask in (defective, implant))
        implant.CopyInformation(defective)
        self.complete, self.bone = mask_surface(defective | implant), mask_surface(defective)
        # The cut face is the part of the bone's surface that the complete skull does not have.
        depth, _ = cKDTree(self.complete[0]).query(self.bone[0], distance_upper_bound=1.0, workers=-1)
        self.cut_face = self.bone[0][depth > 0.6]
        self._defective, self._implant = defective, implant
        self.to_rim = cKDTree(self.cut_face)
        self._intact = cKDTree(self.bone[0][depth < 0.02])

    def is_outer(self, points, normals):
        return ((points - self.centre) * normals).sum(1) > 0

    def rim(self, stl_path):
        """The step and the gap, in mm.

        The step is the distance between the true outer surface and the STL's, both ways, in the strip of the defect
        next to intact bone. The gap is the distance from the cut face to the STL.
        """
        stl = read_surface(stl_path)[:2]
        steps = []
        for surface, other in ((self.complete, stl), (stl, self.complete)):
            points, normals = surface[0], vertex_normals(*surface)
            near = np.isfinite(self._intact.query(points, distance_upper_bound=2.0, workers=-1)[0])
            points, normals = points[near], normals[near]
            radial = (points - self.centre) / np.linalg.norm(points - self.centre, axis=1, keepdims=True)
            facing_out = (radial * normals).sum(1) > 0.8
            if surface is stl:  # but not the wall that a bevel of bone overhangs
                chosen = facing_out & (value_at(self._defective, points + 0.7 * normals, 1) < 0.1)
            else:
                chosen = facing_out & (value_at(self._implant, points - 0.4 * normals, 1) > 0.5)
            steps.append(distance_to(other, points[chosen]))
        return {"step": np.concatenate(steps), "gap": distance_to(stl, self.cut_face)}

    def errors(self, vtp_path, most=20_000):
        """For predicted points: the distance to the true surface, `sd_mm`, the distance from the rim, and the table."""
        points, triangles, arrays = read_surface(vtp_path)
        predicted = arrays["missing"] == 1
        normals = vertex_normals(points, triangles[predicted[triangles[:, 0]]])
        index = np.flatnonzero(predicted)[:: predicted.sum() // most + 1]
        outer = self.is_outer(points[index], normals[index])
        # Each table is compared with the same table, so that a large error cannot hide at the other one.
        true_outer = self.is_outer(self.complete[0], vertex_normals(*self.complete))[self.complete[1][:, 0]]
        error = np.empty(len(index))
        for table in (True, False):
            surface = self.complete[0], self.complete[1][true_outer == table]
            error[outer == table] = distance_to(surface, points[index[outer == table]])
        from_rim = self.to_rim.query(points[index], workers=-1)[0]
        return {"error": error, "sd": arrays["sd_mm"][index], "from_rim": from_rim, "outer": outer}


def _centre(defective, implant):
    """The centre of the sphere that fits the complete skull best."""
    bone = sum(sitk.GetArrayViewFromImage(mask)[::3, ::3, ::3] != 0 for mask in (defective, implant))
    points = 3 * np.argwhere(bone)[:, ::-1] @ index_to_world(defective) + defective.GetOrigin()
    points = points[points[:, 2] > points[:, 2].max() - 110]
    return np.linalg.lstsq(np.column_stack([2 * points, np.ones(len(points))]), (points**2).sum(1))[0][:3]


def voxels_of(mask):
    return np.argwhere(sitk.GetArrayViewFromImage(mask))[:, ::-1] @ index_to_world(mask) + mask.GetOrigin()


class Gap:
    """The true surface over a defect of any shape, without the pores of its marrow, which no implant has."""

    def __init__(self, left, taken):
        corners = voxels_of(taken)
        left, taken = (crop_around(mask != 0, corners, 15.0) for mask in (left, taken))
        whole = sitk.GetArrayFromImage(left | taken) != 0
        pores = ndimage.binary_fill_holes(ndimage.binary_closing(whole) | whole) & ~whole
        pores &= ndimage.binary_erosion(whole | pores)
        solid = sitk.GetImageFromArray((whole | pores).view(np.uint8))
        solid.CopyInformation(left)
        self.complete = mask_surface(solid)
        self._to_taken = cKDTree(corners, balanced_tree=False)
        self._to_left = cKDTree(voxels_of(left), balanced_tree=False)
        self.points = by_area(self.complete, 4000, self.over)

    def over(self, points):
        """Whether points are nearer to the bone that was taken than to what is left."""
        near = self._to_taken.query(points, distance_upper_bound=8.0, workers=-1)[0]
        over = np.isfinite(near)
        over[over] = near[over] < self._to_left.query(points[over], workers=-1)[0]
        return over

    def errors(self, predicted, anywhere=False):
        """The mean distances from the truth to a surface, and back: from its part over the gap, or from `anywhere`."""
        back = by_area(predicted, 4000, (lambda centres: np.ones(len(centres))) if anywhere else self.over)
        return float(distance_to(predicted, self.points).mean()), float(distance_to(self.complete, back).mean())

    def coverage(self, predicted, sd, only_bone=False):
        """The share of a surface's points within 1.96 SD of the truth; with `only_bone`, of the truth's points."""
        if only_bone:
            return float(
                np.mean(distance_to(predicted, self.points) <= 1.96 * sd[cKDTree(predicted[0]).query(self.points)[1]])
            )
        some = slice(None, None, len(sd) // 5000 + 1)
        return float(np.mean(distance_to(self.complete, predicted[0][some]) <= 1.96 * sd[some]))


def count_through(bone, skin):
    """How many edges of one mesh pass through another, which may be open."""
    near = cKDTree(skin.points).query(bone.points, distance_upper_bound=6)[0] < 6
    edges = np.concatenate([bone.cells[:, :2], bone.cells[:, 1:], bone.cells[:, ::-2]])
    ends, locator = bone.points[edges[near[edges].any(1) & (edges[:, 0] < edges[:, 1])]], _locator_of(skin)
    return sum(bool(locator.IntersectWithLine(*pair, 0.0, vtkPoints(), None)) for pair in ends)


def _locator_of(skin):
    polydata = vtkPolyData()
    polydata.SetPoints(vertices := vtkPoints())
    vertices.SetData(numpy_to_vtk(skin.points, deep=True))
    polydata.SetPolys(cells := vtkCellArray())
    cells.SetData(3, numpy_to_vtk(skin.cells.astype(np.int64).ravel(), deep=True))
    (locator := vtkStaticCellLocator()).SetDataSet(polydata)
    locator.BuildLocator()
    return locator


def count_outside(points, skin):
    """How many points lie outside a skin that is open at the neck, by the parity of rays from them away from it."""
    locator, middle = _locator_of(skin), skin.points.mean(0)
    a, b, c = skin.points[skin.cells.T]
    up = np.cross(b - a, c - a).sum(0)  # the normals of an open surface add up to face away from its opening
    near, hits, outside = points[cKDTree(skin.points).query(points, distance_upper_bound=6)[0] < 6], vtkPoints(), 0
    for point in near:
        way = (point - middle) / np.linalg.norm(point - middle) + 0.7 * up / np.linalg.norm(up)
        locator.IntersectWithLine(point, point + 400 * way, 0.0, hits, None)
        outside += hits.GetNumberOfPoints() % 2 == 0
    return outside
