"""SimpleITK's Demons and itk-elastix, on signed distance maps. Each gives the seconds it took and a map of points."""

import sys
import tempfile
import time

import numpy as np
import SimpleITK as sitk

from cranioshape.geometry.volume import Volume

MAP_MM = 1.5


def distance_map(mask):
    """Made at the mask's resolution, so that the coarser map still places the surface within a voxel."""
    fine = sitk.SignedMaurerDistanceMap(mask, squaredDistance=False, useImageSpacing=True) - mask.GetSpacing()[0] / 2
    return sitk.BinShrink(fine, [round(MAP_MM / mask.GetSpacing()[0])] * 3)


def demons(source, target, kind, smoothing, update_smoothing, iterations, clip):
    start, field = time.perf_counter(), None
    maps = [sitk.Clamp(image, sitk.sitkFloat32, -clip, clip) for image in (source, target)]
    for shrink, count in zip((4, 2, 1), iterations, strict=True):
        fixed, moving = (sitk.BinShrink(image, [shrink] * 3) for image in maps)
        method = getattr(sitk, f"{kind}DemonsRegistrationFilter")()
        method.SetNumberOfIterations(count)
        method.SetMaximumRMSError(0)
        method.SetStandardDeviations(smoothing)
        method.SetSmoothUpdateField(update_smoothing > 0)
        method.SetUpdateFieldStandardDeviations(update_smoothing or 1.0)
        begun = [] if field is None else [sitk.Resample(field, fixed, useNearestNeighborExtrapolator=True)]
        field = method.Execute(fixed, moving, *begun)
    seconds, volume = time.perf_counter() - start, Volume.of(field)
    return seconds, lambda points: points + volume.at(points)


def elastix(source, target, spacing, iterations, samples, bending, band, retries=3):
    """A run that diverges starts again from other random samples, and only the last one is timed."""
    import itk

    def converted(image):
        made = itk.GetImageFromArray(sitk.GetArrayFromImage(image))
        made.SetOrigin(image.GetOrigin())
        made.SetSpacing(image.GetSpacing())
        return made

    fixed, moving, near = converted(source), converted(target), converted(abs(source) < band)
    parameters = itk.ParameterObject.New()
    settings = dict(parameters.GetDefaultParameterMap("bspline", 4, spacing))
    metrics = ["AdvancedMeanSquares", "TransformBendingEnergyPenalty"][: 1 + (bending > 0)]
    changes = {
        "Metric": metrics,
        "Metric1Weight": [bending],
        "Transform": ["RecursiveBSplineTransform"],
        "GridSpacingSchedule": [8, 4, 2, 1],
        "ImagePyramidSchedule": [4] * 3 + [2] * 3 + [1] * 6,
        "MaximumNumberOfIterations": [iterations],
        "NumberOfSpatialSamples": [samples],
        "ImageSampler": ["RandomSparseMask"],
        "ErodeMask": ["false"],
        "WriteResultImage": ["false"],
        "RandomSeed": [121209 + retries],  # elastix's own at first
    }
    parameters.AddParameterMap(settings | {name: [str(value) for value in values] for name, values in changes.items()})
    method = itk.ElastixRegistrationMethod.New(fixed, moving, parameter_object=parameters, fixed_mask=near)
    start = time.perf_counter()
    try:
        method.Update()
    except RuntimeError:
        if not retries:
            raise
        print("elastix diverged, and starts again", file=sys.stderr)
        return elastix(source, target, spacing, iterations, samples, bending, band, retries - 1)
    seconds = time.perf_counter() - start
    with tempfile.TemporaryDirectory() as folder:
        field = itk.transformix_deformation_field(moving, method.GetTransformParameterObject(), output_directory=folder)
    volume = Volume(itk.array_from_image(field).astype(np.float32), Volume.of(source).grid)
    return seconds, lambda points: points + volume.at(points)


# Per peer: its function, its quick settings, and the values that tuning tries for each.
PEERS = {
    "Demons": (
        demons,
        {
            "kind": "",
            "smoothing": 2.2,
            "update_smoothing": 0,
            "iterations": (30, 15, 5),
            "clip": 12,
        },
        {
            "smoothing": [0.7, 1.0, 1.5, 2.2, 3.0],
            "clip": [3, 6, 12, 100],
            "update_smoothing": [0, 1.5, 4.0],
            "kind": ["FastSymmetricForces", "Diffeomorphic", ""],
            "iterations": [(15, 8, 3), (30, 15, 5), (100, 40, 10), (200, 100, 30)],
        },
    ),
    "elastix": (
        elastix,
        {"spacing": 12.0, "iterations": 250, "samples": 2048, "bending": 0, "band": 1},
        {
            "band": [0.7, 1, 2, 6],
            "spacing": [5.0, 8.0, 12.0, 16.0],
            "bending": [0, 10],
            "samples": [2048, 8192],
            "iterations": [100, 250, 500, 1000],
        },
    ),
}
# Where tuning ended. The quick settings differ from these only in how much work they do.
TUNED = {"Demons": {"iterations": (100, 40, 10)}, "elastix": {"iterations": 1000, "samples": 8192}}


def tune(name, score):
    method, settings, choices = PEERS[name]
    return tuned(name, settings, choices, lambda tried: score(method, tried))


def tuned(name, settings, choices, score):
    """One setting at a time: the cheapest value whose error is within 5 % of the best. `score` gives error and cost."""
    known = {}
    for setting, values in choices.items():
        results = {}
        for value in values:
            tried = settings | {setting: value}
            results[value] = known[repr(tried)] = known.get(repr(tried)) or score(tried)
            print(name, tried, "error {:.3f}, cost {:.1f}".format(*results[value]), flush=True)
        least, cheapest = np.min(list(results.values()), axis=0)
        good = [value for value, (error, _) in results.items() if error <= 1.05 * least]
        # Costs within a quarter of the lowest are a tie, which the error breaks.
        ranks = {value: (max(results[value][1], 1.25 * cheapest), results[value][0]) for value in good}
        settings = settings | {setting: min(good, key=ranks.get)}
    return settings
