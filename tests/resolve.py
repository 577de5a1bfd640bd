"""Checks that the pinned versions resolve against PyPI's own PyTorch on each platform. It installs nothing.

A CPU build of PyTorch that is already installed has other dependencies, and would hide a conflict.
"""

import os
import subprocess
import sys

PLATFORMS = "x86_64-manylinux_2_35", "aarch64-manylinux_2_35", "aarch64-apple-darwin", "x86_64-pc-windows-msvc"

for platform in PLATFORMS:
    command = "uv pip compile pyproject.toml --extra dev -c constraints.txt --only-binary :all: --quiet --system-certs"
    pins = subprocess.check_output(
        [sys.executable, "-m", *command.split(), "--python-platform", platform],
        env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": "15.0"},
        text=True,
    )
    (torch,) = (line for line in pins.splitlines() if line.startswith("torch=="))
    assert "+" not in torch, f"{torch} is not PyPI's own build"
    print(f"{platform} resolves, with {torch}")
