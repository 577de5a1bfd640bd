"""Options that several commands share."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from advshape.catalogue import CONDITIONS, DEFAULT_MODEL, POINT_CONDITIONS

if TYPE_CHECKING:
    from advshape.models.victim import Victim

_AXES = ["x", "y", "z"]
ATTACK = (
    *("budget", "steps", "heading", "printable", "surrogates", "protocol", "conditions", "size_mm", "sensor"),
    *("defenses", "adaptive", "up", "seed"),
)
RUN = "out", "workers", "scheduler", "overwrite"


def add_shared(parser: ArgumentParser) -> None:
    parser.add_argument("--up", choices=_AXES, type=str.lower, help="the input's up axis (default: the format's, or z)")
    parser.add_argument("--seed", type=int, default=0, help="default: %(default)s")
    parser.add_argument("--device", help="a PyTorch device (default: cuda if there is one, or cpu)")
    add_json(parser)


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the results as JSON")


def add_model(
    parser: ArgumentParser, *aliases: str, about: str = f"default: {DEFAULT_MODEL}", many: bool = False
) -> None:
    group = parser.add_argument_group("model")
    group.add_argument(
        "--model", *aliases, metavar="NAME|FILE|module:factory", action="append" if many else "store", help=about
    )
    group.add_argument("--model-up", choices=_AXES, type=str.lower, help="its up axis, if not recorded (default: y)")
    group.add_argument("--classes", metavar="FILE|A,B,...", help="its classes, if not recorded (default: ModelNet40's)")
    group.add_argument("--points", type=int, help="its input size, if not recorded (default: 1024)")


def add_scanning(parser: ArgumentParser) -> None:
    parser.add_argument("--size-mm", type=float, help="the print's longest side (default: 100)")
    parser.add_argument(
        "--sensor", choices=["turntable", "view"], help="a turntable scan (default), or one depth image"
    )


def add_attack(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("attack")
    group.add_argument("--budget", type=float, help="default: the method's; for surface and knn, 0.1 of the radius")
    group.add_argument("--steps", type=int, help="exactly so many for knn; at most so many for the others")
    group.add_argument("--heading", choices=["any", "fixed"], help="default: any, if the model tolerates turns")
    group.add_argument("--no-print", dest="printable", action="store_false", help="skip finishing for print")
    group.add_argument("--surrogates", "--surrogate", metavar="A,B", help="attack these models, and judge on --model")
    group.add_argument("--protocol", choices=["physical", "benchmark"], help="default: physical")
    only = group.add_mutually_exclusive_group()
    only.add_argument("--conditions", metavar="A,B", help=f"of {', '.join(CONDITIONS)} (default: all that apply)")
    only.add_argument(
        "--points-only", dest="conditions", action="store_const", const=POINT_CONDITIONS, help="make no meshes"
    )
    add_scanning(parser)


def add_defenses(parser: ArgumentParser, attacking: bool) -> None:
    parser.add_argument(
        "--defenses", "--defences", metavar="A,B+C", help="names with :KEY=VALUE settings, or module:factory"
    )
    if attacking:
        parser.add_argument(
            "--unaware", dest="adaptive", action="store_false", help="only attacks that don't know them"
        )


def add_calibration(parser: ArgumentParser) -> None:
    parser.add_argument("--calibration", metavar="DATASET", help="clean objects to set a detector's threshold on")


def add_run(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=Path("out"), metavar="DIR", help="default: %(default)s")
    parser.add_argument(
        "--workers", type=int, metavar="N", help="single-threaded processes (default: one a core); 0 for none"
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    add_overwrite(parser)


def add_overwrite(parser: ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier result of the same name")


def given(args: Namespace, *names: str) -> dict[str, Any]:
    """The options that the user set, so that the API's defaults stay the only ones."""
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def victim_from(args: Namespace) -> "Victim":
    from advshape.models.loading import load_victim

    return load_victim(up=args.model_up, **given(args, "model", "classes", "points", "device"))


def victims_from(args: Namespace, default: str) -> list["Victim"]:
    from advshape.plugins import listed

    return [
        victim_from(Namespace(**vars(args) | {"model": name})) for name in dict.fromkeys(listed(args.model or default))
    ]
