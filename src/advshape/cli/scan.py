"""Simulate printing a mesh and scanning it."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from advshape.atomic import check_not_inputs
from advshape.cli import options
from advshape.errors import InputError
from advshape.options import RunOptions, TrialOptions


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("mesh", metavar="MESH", help="a file, or a sample")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="CLOUD", help="a .ply, .npy, .xyz, .txt or .csv file"
    )
    parser.add_argument("--points", type=int, default=50_000, help="default: %(default)s")
    options.add(parser, TrialOptions, "size_mm", "sensor", "up", "seed")
    options.add(parser, RunOptions, "overwrite")


def run(args: Namespace) -> int:
    from advshape.api.scan import scan
    from advshape.formats.clouds import save_cloud
    from advshape.formats.shapes import load_shape
    from advshape.progress import say

    check_not_inputs([args.out], [args.mesh])
    if args.out.exists() and not args.overwrite:
        raise InputError(f"{args.out} exists. Pass --overwrite to replace it.")
    shape = load_shape(args.mesh, args.up)
    if shape.up is None:
        say("Z up assumed; --up says otherwise.")
    cloud = scan(shape, points=args.points, **options.given(args, TrialOptions))
    save_cloud(args.out, cloud, shape.up)
    summary = {"file": str(args.out), "points": len(cloud), "simulated": True}
    print(json.dumps(summary) if args.json else f"wrote {len(cloud):,} points of a simulated scan to {args.out}")
    return 0
