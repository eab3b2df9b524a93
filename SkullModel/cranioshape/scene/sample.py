"""The sample case: a skull drawn from the model and cut. It is made on the spot, so it needs no network."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import slicer
from slicer.i18n import tr as _

from cranioshape.scene import Node, looking

if TYPE_CHECKING:
    from cranioshape.head.synthetic import SyntheticCase


def register_sample(thumbnail: str) -> None:
    """Give the Sample Data module a button for the case."""
    import SampleData  # a module of Slicer's, which is on the path only once the modules are registered

    SampleData.SampleDataLogic.registerCustomSampleDataSource(
        category="CranioShape",
        sampleName=_("Synthetic skull with a defect"),
        uris="",
        fileNames="",
        nodeNames=_("Synthetic skull"),
        thumbnailFileName=thumbnail,
        customDownloader=_on_download,
    )


def load_sample() -> tuple[Node, "SyntheticCase"]:
    """A new volume node with the skull's mask, shown in the slices, and the case with the bone that was cut out."""
    import SimpleITK as sitk  # slow to load, and Slicer imports this module as it starts

    from cranioshape.workflows.demo import synthetic_case

    case = synthetic_case()
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "synthetic.nrrd"))
        sitk.WriteImage(case.defective, path)
        volume = slicer.modules.volumes.logic().AddArchetypeVolume(path, _("Synthetic skull"), 0)
    slicer.mrmlScene.RemoveNode(volume.GetStorageNode())  # its file has gone
    looking.show_in_slices(volume)
    return volume, case


def _on_download(_source: Any) -> Node:
    return load_sample()[0]
