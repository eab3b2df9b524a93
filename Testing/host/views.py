"""Slicer's real 3D and slice views, rendered off screen."""

import numpy as np
import slicer
import vtkmodules.vtkRenderingFreeType
import vtkmodules.vtkRenderingOpenGL2  # noqa: F401  (both register VTK's rendering back ends)
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkInteractionStyle import vtkInteractorStyleUser
from vtkmodules.vtkRenderingCore import (
    vtkActor2D,
    vtkImageMapper,
    vtkRenderer,
    vtkRenderWindow,
    vtkWindowToImageFilter,
)
from vtkmodules.vtkRenderingUI import vtkGenericRenderWindowInteractor

SIZE = (800, 640)


class _View:
    def __init__(self, node, factory, managers, style):
        self.node, self.style = node, style
        self.renderer, self.window = vtkRenderer(), vtkRenderWindow()
        self.window.SetOffScreenRendering(True)
        self.window.SetMultiSamples(0)
        self.window.SetSize(*SIZE)
        self.window.AddRenderer(self.renderer)
        self.interactor = vtkGenericRenderWindowInteractor()
        self.interactor.SetRenderWindow(self.window)
        self.interactor.SetInteractorStyle(vtkInteractorStyleUser())
        self.interactor.EnableRenderOff()
        self.interactor.Initialize()
        factory.SetMRMLApplicationLogic(slicer.app.applicationLogic())
        for name in (*managers, "ColorLegendDisplayableManager", "MarkupsDisplayableManager"):
            if not factory.IsDisplayableManagerRegistered(f"vtkMRML{name}"):
                factory.RegisterDisplayableManager(f"vtkMRML{name}")
        self.managers = slicer.vtkMRMLDisplayableManagerGroup()
        self.managers.Initialize(factory, self.renderer)
        self.managers.SetMRMLDisplayableNode(node)
        style.SetDisplayableManagers(self.managers)
        style.SetInteractor(self.interactor)

    def picture(self):
        """The view as (rows, columns, 3) bytes, top row first."""
        self.window.Render()
        grab = vtkWindowToImageFilter()
        grab.SetInput(self.window)
        grab.ReadFrontBufferOff()
        grab.Update()
        pixels = vtk_to_numpy(grab.GetOutput().GetPointData().GetScalars())
        return np.flipud(pixels.reshape(SIZE[1], SIZE[0], 3)).copy()

    def click(self, x, y, button="Left"):
        """Click at a pixel, counted from the bottom left."""
        self.window.Render()
        self.interactor.SetEventInformation(x, y)
        for event in ("MouseMoveEvent", f"{button}ButtonPressEvent", f"{button}ButtonReleaseEvent"):
            self.interactor.InvokeEvent(event)

    def drag(self, start, end, steps=3):
        """Drag with the left button from one pixel to another."""
        self.window.Render()
        self.interactor.SetEventInformation(*start)
        for event in ("MouseMoveEvent", "LeftButtonPressEvent"):
            self.interactor.InvokeEvent(event)
        for pixel in np.linspace(start, end, steps + 1)[1:].round().astype(int).tolist():
            self.interactor.SetEventInformation(*pixel)
            self.interactor.InvokeEvent("MouseMoveEvent")
        self.interactor.InvokeEvent("LeftButtonReleaseEvent")

    def pixel_of(self, point):
        """Where a point in RAS is drawn."""
        self.renderer.SetWorldPoint(*point, 1.0)
        self.renderer.WorldToDisplay()
        return tuple(round(each) for each in self.renderer.GetDisplayPoint()[:2])


class ThreeDView(_View):
    def __init__(self):
        self.logic = slicer.vtkMRMLViewLogic()
        self.logic.SetMRMLApplicationLogic(slicer.app.applicationLogic())
        self.logic.SetMRMLScene(slicer.mrmlScene)
        managers = [f"{kind}DisplayableManager" for kind in ("Camera", "View", "Model")]
        super().__init__(
            self.logic.AddViewNode("1"),
            slicer.vtkMRMLThreeDViewDisplayableManagerFactory.GetInstance(),
            [*managers, "SegmentationsDisplayableManager3D"],
            slicer.vtkMRMLThreeDViewInteractorStyle(),
        )
        self.node.SetMappedInLayout(True)


class SliceView(_View):
    def __init__(self, name, orientation):
        self.logic = slicer.vtkMRMLSliceLogic()
        self.logic.SetMRMLApplicationLogic(slicer.app.applicationLogic())
        self.logic.SetMRMLScene(slicer.mrmlScene)
        slicer.app.applicationLogic().GetSliceLogics().AddItem(self.logic)
        node = self.logic.AddSliceNode(name)
        node.SetDefaultOrientation(orientation)
        node.SetOrientation(orientation)
        node.SetMappedInLayout(True)
        self.logic.ResizeSliceNode(*SIZE)
        style = slicer.vtkMRMLSliceViewInteractorStyle()
        style.SetSliceLogic(self.logic)
        super().__init__(
            node,
            slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance(),
            ["ModelSliceDisplayableManager", "SegmentationsDisplayableManager2D"],
            style,
        )
        self._mapper, self._image = vtkImageMapper(), vtkActor2D()
        self._mapper.SetColorWindow(255)
        self._mapper.SetColorLevel(127.5)
        self._image.SetMapper(self._mapper)
        self._image.GetProperty().SetDisplayLocationToBackground()
        self.renderer.AddViewProp(self._image)

    def pixel_of(self, point):
        to_ras = slicer.util.arrayFromVTKMatrix(self.node.GetXYToRAS())
        return tuple(round(each) for each in np.linalg.solve(to_ras, [*point, 1.0])[:2])

    def picture(self):
        self.logic.ResizeSliceNode(*SIZE)
        connection = self.logic.GetImageDataConnection()
        self._mapper.SetInputConnection(connection)
        self._image.SetVisibility(connection is not None)
        return super().picture()
