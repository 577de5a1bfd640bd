"""Run the fixed protocol, and write a card for each model and defence."""

from argparse import ArgumentParser, Namespace


def configure(parser: ArgumentParser) -> None:
    pass


def run(args: Namespace) -> int:
    raise NotImplementedError
