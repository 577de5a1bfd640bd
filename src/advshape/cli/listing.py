"""List the bundled models, the attacks, the defences and the sample shapes."""

import json
from argparse import ArgumentParser, Namespace

from advshape.catalogue import ATTACKS, DEFENSES, MODELS


def configure(parser: ArgumentParser) -> None:
    """It has no options of its own."""


def run(args: Namespace) -> int:
    from advshape.geometry.samples import SAMPLES

    if args.json:
        print(
            json.dumps(
                {"models": list(MODELS), "attacks": list(ATTACKS), "defenses": list(DEFENSES), "samples": SAMPLES},
                indent=2,
            )
        )
        return 0
    for title, entries in (("models", MODELS), ("attacks", ATTACKS), ("defences", DEFENSES)):
        print(title, *(f"  {name:<19}{entry.summary}" for name, entry in entries.items()), sep="\n")
    print(f"samples\n  {' '.join(SAMPLES)}")
    return 0
