from cranioshape.errors import InputError as InputError
from cranioshape.fitting.warp import Warp as Warp
from cranioshape.geometry.alignment import Pose as Pose
from cranioshape.geometry.alignment import align as align
from cranioshape.geometry.alignment import generalised_procrustes as generalised_procrustes
from cranioshape.geometry.alignment import procrustes_distance as procrustes_distance
from cranioshape.geometry.surface import Surface as Surface
from cranioshape.gp.derived import MatrixValued as MatrixValued
from cranioshape.gp.derived import Symmetric as Symmetric
from cranioshape.gp.derived import Varying as Varying
from cranioshape.gp.finite import Empirical as Empirical
from cranioshape.gp.kernels import Gaussian as Gaussian
from cranioshape.gp.kernels import Kernel as Kernel
from cranioshape.gp.kernels import Matern as Matern
from cranioshape.gp.kernels import Wu as Wu
from cranioshape.gp.lowrank import LowRankProcess as LowRankProcess
from cranioshape.gp.process import GaussianProcess as GaussianProcess
from cranioshape.gp.splines import BSpline as BSpline
from cranioshape.gp.splines import Multiscale as Multiscale
from cranioshape.io.models import load_model as load_model
from cranioshape.model.deformation import DeformationModel as DeformationModel
from cranioshape.model.shape import ShapeModel as ShapeModel
from cranioshape.workflows.reconstruct import reconstruct as reconstruct
from cranioshape.workflows.register import Registration as Registration
from cranioshape.workflows.register import register as register
from cranioshape.workflows.result import Reconstruction as Reconstruction

__version__: str
