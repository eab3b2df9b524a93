"""Registering one node to another, without the panel."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _
from vtkmodules.vtkCommonTransforms import vtkGeneralTransform

import cranioshape
from cranioshape.errors import InputError
from cranioshape.scene import Node, worker
from cranioshape.scene.choices import NodeChoice, TextChoice, ValueChoice
from cranioshape.scene.inputs import Input, Inputs
from cranioshape.scene.job_logic import JobLogic, Progress, Work
from cranioshape.scene.landmarks import placed_landmarks
from cranioshape.scene.storage import read_node

# All of it lives on the transform's node, so that a saved scene keeps it.
_REPORT, _MOVES, _EARLIER = "CranioShape.Report", "CranioShapeMoves", "CranioShapeEarlierParent"
_KERNELS = "Gaussian", "Matern", "Wu", "BSpline", "Multiscale"  # untranslated


@dataclass(frozen=True)
class Registered:
    """A `transform` node, under which the source lies on the target. It includes the source's earlier transforms."""

    transform: Node

    @property
    def report(self) -> dict[str, Any]:
        return json.loads(self.transform.GetAttribute(_REPORT))

    @property
    def moved_nodes(self) -> list[Node]:
        """The source, and its landmarks if they shared its transform."""
        count = self.transform.GetNumberOfNodeReferences(_MOVES)
        return list(filter(None, (self.transform.GetNthNodeReference(_MOVES, index) for index in range(count))))

    @property
    def applied(self) -> bool:
        return any(node.GetParentTransformNode() is self.transform for node in self.moved_nodes)

    def apply(self, moved: bool = True) -> None:
        """Put the source under the transform, or back where it was."""
        for node in self.moved_nodes:
            if moved:
                node.SetAndObserveTransformNodeID(self.transform.GetID())
            elif node.GetParentTransformNode() is self.transform:
                node.SetAndObserveTransformNodeID(self.transform.GetNodeReferenceID(_EARLIER))


class RegisterLogic(JobLogic[Registered]):
    """`register` waits for the result. The attributes are the panel's choices."""

    activity = _("registration")
    source = NodeChoice()
    target = NodeChoice()
    source_landmarks = NodeChoice()
    target_landmarks = NodeChoice()
    kernel_name = TextChoice()
    scale_mm = ValueChoice(50.0)
    sd_mm = ValueChoice(5.0)
    pose = TextChoice("rigid")
    transform = NodeChoice()

    def __init__(self) -> None:
        super().__init__()
        self.moduleName = "SkullModelRegister"  # names the parameter node

    @property
    def shown(self) -> Registered | None:
        return Registered(self.transform) if self.transform else None

    def register(self, source: Node, target: Node, *, progress: Progress | None = None, **options: Any) -> Registered:
        """Move a model, volume, label map or segmentation node onto another. The options are those of `start`."""
        self.start(source, target, **options)
        return self.wait(progress)

    def start(
        self, source: Node, target: Node, *, landmarks: tuple[Node | None, Node | None] = (None, None), **options: Any
    ) -> None:
        """`landmarks` are point lists on the source and the target. `kernel` and the rest go to `cranioshape.register`.

        Of a segmentation, its `bone_segments` count. A source that an earlier result has moved is first put back.
        """
        if source is target:
            raise InputError(_("The source and the target are the same node. Choose two."))

        def prepare(folder: Path) -> Work[Registered]:
            put_back(source)
            pairs = _pairs(*landmarks)
            # Slicer moves surfaces forward and resamples volumes backward, and finds the other way by iteration.
            for_points = not source.IsA("vtkMRMLScalarVolumeNode")
            arguments = options | {"source": Input.of(source), "target": Input.of(target)}
            arguments |= {"landmarks": pairs, "for_points": for_points}
            inputs = Inputs([arguments])
            node = _transform_from(source, target, landmarks[0])
            self.transform = None
            return Work(
                worker.registration,
                arguments,
                lambda report: self._present(node, folder / worker.TRANSFORM, for_points, report),
                inputs.names,
                inputs.write(folder),
            )

        self._launch(prepare)

    def start_as_chosen(self) -> None:
        if self.kernel_name not in ("", *_KERNELS):  # a scene may come from anyone, and does not get to name a function
            raise InputError(_("There is no kernel {name!r}. Choose one.").format(name=self.kernel_name))
        kernel = getattr(cranioshape, self.kernel_name)(self.scale_mm, self.sd_mm) if self.kernel_name else None
        landmarks = self.source_landmarks, self.target_landmarks
        self.start(self.source, self.target, landmarks=landmarks, kernel=kernel, pose=self.pose)

    def _present(self, node: Node, file: Path, for_points: bool, report: dict[str, Any]) -> Registered:
        warp = read_node(slicer.vtkMRMLTransformNode(), file)
        if for_points:
            warp.Inverse()  # Slicer takes every ITK file to lead from the target to the source
        # Not the node's own ApplyTransform, which reverses the order of the pose and the displacements.
        both = vtkGeneralTransform()
        both.PostMultiply()
        for step in filter(None, (node.GetTransformToParent(), warp.GetTransformToParent())):
            both.Concatenate(step)
        node.SetAndObserveTransformToParent(both)
        node.SetAttribute(_REPORT, json.dumps(report))
        name = _("POOR {name}").format(name=node.GetName()) if report["match"]["poor"] else node.GetName()
        node.SetName(slicer.mrmlScene.GenerateUniqueName(name))
        result = Registered(slicer.mrmlScene.AddNode(node))
        result.apply()
        self.transform = node
        return result


def put_back(source: Node | None) -> None:
    """Undo the registration that moves a node, if there is one."""
    parent = source.GetParentTransformNode() if isinstance(source, slicer.vtkMRMLTransformableNode) else None
    if parent and parent.GetAttribute(_REPORT) and source in Registered(parent).moved_nodes:
        Registered(parent).apply(False)


def _pairs(own: Node | None, other: Node | None) -> tuple[Any, Any] | None:
    sets = placed_landmarks(own), placed_landmarks(other)
    if any(sets) and not all(sets):
        raise InputError(_("Landmarks come in pairs. Place them on both the source and the target, or on neither."))
    return sets if any(sets) else None


def _transform_from(source: Node, target: Node, landmarks: Node | None) -> Node:
    """A node outside the scene that holds the source's transforms as they are now, for the warp to follow."""
    node, parent = slicer.vtkMRMLTransformNode(), source.GetParentTransformNode()
    node.SetName(_("{source} to {target}").format(source=source.GetName(), target=target.GetName()))
    if parent:
        to_world, copy = vtkGeneralTransform(), vtkGeneralTransform()
        parent.GetTransformToWorld(to_world)
        node.DeepCopyTransform(copy, to_world)
        node.SetAndObserveTransformToParent(copy)
        node.SetNodeReferenceID(_EARLIER, parent.GetID())
    for moved in (source, landmarks):
        if moved and moved.GetParentTransformNode() is parent:
            node.AddNodeReferenceID(_MOVES, moved.GetID())
    return node
