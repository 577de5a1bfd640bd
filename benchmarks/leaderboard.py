"""Puts the table of the committed cards into the manual, between its two marks."""

import argparse
from pathlib import Path

import advshape

HERE = Path(__file__).parent
START, END = "<!-- leaderboard -->", "<!-- /leaderboard -->"

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--cards", type=Path, default=HERE / "cards")
parser.add_argument("--page", type=Path, default=HERE.parent / "docs" / "results.md")
args = parser.parse_args()

before, _, rest = args.page.read_text("utf-8").partition(START)
if END not in rest:
    parser.error(f"{args.page} needs a line {START}, and after it a line {END}.")
table = advshape.leaderboard(args.cards).as_markdown(level=3)
args.page.write_text(f"{before}{START}\n\n{table}\n{END}{rest.partition(END)[2]}", "utf-8")
