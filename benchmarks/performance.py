"""Prints the tables of docs/performance.md. Run it on an idle machine."""

import commands
import networks
import step

if __name__ == "__main__":
    for part in (step, networks, commands):
        part.main()
        print()
