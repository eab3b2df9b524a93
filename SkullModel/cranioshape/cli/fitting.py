"""The commands `register` and `fit`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cranioshape.cli.display import EXIT_UNRELIABLE, PART_HELP, add_output, match_summary, progress_bar
from cranioshape.errors import InputError
from cranioshape.paths import typed_path

if TYPE_CHECKING:
    from cranioshape.gp.kernels import Kernel

_KERNELS = {"gaussian": "Gaussian", "matern": "Matern", "wu": "Wu", "bspline": "BSpline", "multiscale": "Multiscale"}
_EXITS = "Exit codes: 0 done, 2 bad input, 3 the match is poor."


def add_commands(commands: Any) -> None:
    register = commands.add_parser(
        "register",
        help="warp one mesh, mask or image onto another",
        description="Writes registered.vtp or registered.nrrd or both, the transform both ways, and report.json.",
        epilog=_EXITS,
    )
    register.add_argument("source", type=typed_path, metavar="SOURCE", help="what moves, in 2D or 3D")
    register.add_argument("target", type=typed_path, metavar="TARGET", help="what it is to match")
    method = register.add_mutually_exclusive_group()
    method.add_argument(
        "--kernel",
        action="append",
        metavar="NAME:SCALE:SD",
        help=f"the prior, in mm: {', '.join(_KERNELS)}; repeat it for a sum (default: a multiscale kernel)",
    )
    method.add_argument(
        "--demons", choices=("gaussian", "diffusion", "curvature", "elastic"), help="use Demons, with this regulariser"
    )
    register.add_argument("--landmarks", type=typed_path, nargs=2, metavar="FILE", help="the source's and the target's")
    register.add_argument(
        "--curvature", type=float, default=0.0, metavar="W", help="weight of the mean curvature; try 1"
    )
    register.add_argument(
        "--images", type=typed_path, nargs=2, metavar="FILE", help="those of two surfaces, to match as well"
    )
    register.set_defaults(run=_register)

    fit = commands.add_parser(
        "fit",
        help="fit a shape model to a mesh, a mask or a CT",
        description="Writes fit.vtp, and report.json with the coefficients and the pose.",
        epilog=_EXITS,
    )
    fit.add_argument(
        "input", type=typed_path, metavar="INPUT", help="a mesh, a mask, a CT or its DICOM folder, in any orientation"
    )
    fit.add_argument(
        "--model", type=typed_path, metavar="FILE", help="any shape model (default: the skull model that ships)"
    )
    fit.add_argument("--part", metavar="NAME", help=PART_HELP)
    fit.add_argument("--landmarks", type=typed_path, metavar="FILE", help="points on the input, named as the model's")
    fit.add_argument("--model-landmarks", type=typed_path, metavar="FILE", help="the same points on the model's mean")
    fit.add_argument("--local", action="store_true", help="refine the fit by local fitting")
    fit.add_argument("--bandwidth", type=float, metavar="MM", help="fit locally, over neighbourhoods of this radius")
    fit.set_defaults(run=_fit)

    for command in (register, fit):
        command.add_argument("--landmark-sd", type=float, metavar="MM", help="how exact the landmarks are")
        command.add_argument("--pose", choices=("rigid", "similarity", "fixed"), default="rigid", help="default: rigid")
        command.add_argument("--loss", choices=("geman-mcclure", "squared"), help="default: geman-mcclure")
        add_output(command)


def _register(args: argparse.Namespace) -> int:
    from cranioshape.workflows.demons import demons
    from cranioshape.workflows.register import FILES, register
    from cranioshape.workflows.saving import check_destination

    shared = {"landmarks": args.landmarks, "pose": args.pose, "curvature": args.curvature}
    own = _given(kernel=_kernel(args.kernel), landmark_sd=args.landmark_sd, loss=args.loss, images=args.images)
    if args.demons and own:
        raise InputError(f"Demons has no use for --{min(own).replace('_', '-')}. Leave one of them out.")
    check_destination(args.output, FILES, [args.source, args.target, *(args.landmarks or ()), *(args.images or ())])
    with progress_bar() as progress:
        if args.demons:
            result = demons(args.source, args.target, regulariser=args.demons, progress=progress, **shared)
        else:
            result = register(args.source, args.target, progress=progress, **shared, **own)
        progress(1.0, "Writing the files")
        result.save(args.output)
    return _tell(result.report, args.output)


def _fit(args: argparse.Namespace) -> int:
    from cranioshape.io.models import load_model
    from cranioshape.workflows.fit import FILES, fit
    from cranioshape.workflows.saving import check_destination

    files = _given(model=args.model, landmarks=args.landmarks, model_landmarks=args.model_landmarks)
    check_destination(args.output, FILES, [args.input, *files.values()])
    files |= {"model": load_model(args.model).part(args.part)} if args.part else {}
    options = _given(landmark_sd=args.landmark_sd, pose=args.pose, loss=args.loss)
    with progress_bar() as progress:
        local = args.local if args.bandwidth is None else args.bandwidth
        result = fit(args.input, local=local, progress=progress, **files, **options)
        result.save(args.output)
    return _tell(result.report, args.output)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _kernel(terms: list[str] | None) -> "Kernel | None":
    import cranioshape

    kernels = []
    for term in terms or ():
        try:
            name, scale, sd = term.split(":")
            kind, lengths = getattr(cranioshape, _KERNELS[name.strip().lower()]), (float(scale), float(sd))
        except (KeyError, ValueError) as error:
            raise InputError(
                f"{term!r} is no kernel. Write it as gaussian:40:5, with one of {', '.join(_KERNELS)}."
            ) from error
        kernels.append(kind(*lengths))
    return sum(kernels[1:], kernels[0]) if kernels else None


def _tell(report: dict[str, Any], folder: Path) -> int:
    print(match_summary(report), f"Results are in {folder}", sep="\n")
    return EXIT_UNRELIABLE if report["match"]["poor"] else 0
