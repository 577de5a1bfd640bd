"""Draw an object as a PNG."""

from argparse import ArgumentParser, Namespace


def configure(parser: ArgumentParser) -> None:
    pass


def run(args: Namespace) -> int:
    raise NotImplementedError
