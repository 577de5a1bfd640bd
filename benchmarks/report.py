"""How long a report takes to open in Chromium, up to its first cards: python benchmarks/report.py RUN/report.html"""

import os
import shutil
import statistics
import sys
from pathlib import Path

from selenium import webdriver

LOADS = 5


def main(path: Path) -> None:
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("google-chrome") or shutil.which("chromium")
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in ("headless", "disable-gpu", "disable-background-networking", *["no-sandbox"] * is_root):
        options.add_argument(f"--{flag}")
    seconds = []
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        for _ in range(LOADS):
            browser.get("about:blank")
            browser.get(path.resolve().as_uri())
            shown = "ready.then(() => requestAnimationFrame(() => arguments[0](performance.now())))"
            seconds.append(browser.execute_async_script(shown) / 1000)
    spread = f"{min(seconds):.2f} to {max(seconds):.2f}"
    print(f"{path.stat().st_size / 1e6:.1f} MB, open in {statistics.median(seconds):.2f} s ({spread}, {LOADS} loads)")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
