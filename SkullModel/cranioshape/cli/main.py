"""The `cranioshape` command. Each subcommand imports its workflow only to run it, so that `--help` is instant."""

import argparse
import io
import sys
from collections.abc import Sequence

from cranioshape import __version__
from cranioshape.cli import building, faces, fitting, models, reconstruction, segmentation
from cranioshape.errors import InputError
from cranioshape.process import dedicate

EXIT_BAD_INPUT, EXIT_INTERRUPTED = 2, 130


def run() -> int:
    """`main`, as a process."""
    dedicate()
    return main()


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # not every console can show "cm²"
        sys.stdout.reconfigure(errors="replace")
    args = parser().parse_args(argv)
    try:
        return args.run(args)
    except InputError as error:
        print(error, file=sys.stderr)
        return EXIT_BAD_INPUT
    except OSError as error:
        place, cause = getattr(args, "output", "the output"), error.strerror or error
        print(f"Cannot write to {place}: {cause}. Free some space, or choose another folder.", file=sys.stderr)
        return EXIT_BAD_INPUT
    except MemoryError:
        print("This computer has too little free memory for the input. Crop it to the head.", file=sys.stderr)
        return EXIT_BAD_INPUT
    except KeyboardInterrupt:
        print("Cancelled.", file=sys.stderr)
        return EXIT_INTERRUPTED


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="cranioshape",
        description="Skull reconstruction with shape models. Research software, not a medical device.",
    )
    top.add_argument("--version", action="version", version=__version__)
    commands = top.add_subparsers(required=True, metavar="COMMAND")
    for module in (segmentation, reconstruction, faces, fitting, models, building):
        module.add_commands(commands)
    return top
