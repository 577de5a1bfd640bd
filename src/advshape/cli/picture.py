"""Draw shapes or results as a PNG, with no display."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from advshape.cli import options
from advshape.options import RunOptions, TrialOptions


def configure(parser: ArgumentParser) -> None:
    about = "files, samples, result folders or runs; several make a gallery"
    parser.add_argument("shapes", nargs="+", metavar="SHAPE|FOLDER", help=about)
    parser.add_argument("--out", type=Path, default="picture.png", metavar="FILE.png", help="default: %(default)s")
    parser.add_argument("--object", action="append", metavar="NAME", help="of a run, as its report names it")
    parser.add_argument("--change", action="store_true", help="colour a result by how far it moved")
    parser.add_argument("--views", type=int, default=1, metavar="N", help="from so many sides (default: %(default)s)")
    parser.add_argument("--size", type=int, default=480, metavar="PIXELS", help="of each view (default: %(default)s)")
    parser.add_argument("--no-captions", action="store_false", dest="captions", help="leave out names and answers")
    options.add(parser, TrialOptions, "up", "columns")
    options.add(parser, RunOptions, "overwrite")


def run(args: Namespace) -> int:
    from advshape.api.picture import picture

    chosen = {name: getattr(args, name) for name in ("object", "change", "views", "size", "captions", "up", "columns")}
    image = picture(args.shapes, args.out, overwrite=bool(args.overwrite), **chosen)
    summary = {"file": str(args.out), "width": image.width, "height": image.height}
    print(json.dumps(summary) if args.json else f"wrote {args.out}, {image.width} × {image.height} pixels")
    return 0
