"""List the bundled models, the attacks, the defences, the corruptions and the sample shapes."""

import json
from argparse import ArgumentParser, Namespace

from advshape.catalogue import ATTACKS, DEFENSES, MODELS


def configure(parser: ArgumentParser) -> None:
    """It has no options of its own."""


def run(args: Namespace) -> int:
    from advshape.corruptions.kinds import KINDS
    from advshape.geometry.samples import SAMPLES

    if args.json:
        names = {"models": list(MODELS), "attacks": list(ATTACKS), "defenses": list(DEFENSES)}
        print(json.dumps(names | {"corruptions": list(KINDS), "samples": list(SAMPLES)}, indent=2))
        return 0
    for title, entries in (("models", MODELS), ("attacks", ATTACKS), ("defences", DEFENSES)):
        print(title, *(f"  {name:<19}{entry.summary}" for name, entry in entries.items()), sep="\n")
    print(f"corruptions\n  {' '.join(KINDS)}")
    print(f"samples\n  {' '.join(SAMPLES)}")
    return 0
