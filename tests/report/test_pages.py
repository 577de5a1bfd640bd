import csv
import io
import os
import shutil

import numpy as np
import pytest

import advshape
from advshape.report.tables import Table, as_csv

NASTY = "<img src=x onerror=document.title='hacked'>"
INK = "const c = arguments[0]; return Array.from(c.getContext('2d').getImageData(0, 0, c.width, c.height).data)"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program = shutil.which("google-chrome") or shutil.which("chromium")
    if not (program and shutil.which("chromedriver")):
        pytest.skip("needs Chrome or Chromium, and chromedriver")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = program
    flags = "headless disable-gpu disable-quic no-first-run"
    flags += " disable-background-networking disable-component-update disable-sync"
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in (
        *flags.split(),
        "window-size=900,900",
        f"user-data-dir={tmp_path_factory.mktemp('profile')}",
        *["no-sandbox"] * is_root,
    ):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def errors(browser):
    return [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"]


def pixels(browser, canvas):
    return np.reshape(browser.execute_script(INK, canvas), (-1, 4))


def test_an_attacks_page_leads_with_the_verdict_and_shows_objects_that_turn(browser, quick_victim, tmp_path):
    from selenium.webdriver import ActionChains

    folder = advshape.attack(quick_victim, "bottle", steps=60).save(tmp_path / "bottle")
    browser.get((folder / "report.html").as_uri())
    assert browser.find_element("css selector", "h1 + .verdict").text.startswith("The model is fooled")
    canvases = browser.find_elements("tag name", "canvas")
    clean, adversarial = (pixels(browser, canvas) for canvas in canvases)
    assert np.mean(clean[:, 3] > 0) > 0.05
    assert (clean[:, 0] > clean[:, 2]).sum() == 0 < (adversarial[:, 0] > adversarial[:, 2]).sum()
    ActionChains(browser).drag_and_drop_by_offset(canvases[0], 60, 60).pause(0.3).perform()
    assert np.mean(pixels(browser, canvases[1])[:, 3] != adversarial[:, 3]) > 0.01
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert not errors(browser)


def test_a_runs_page_keeps_users_text_as_text(browser, folder_set, tmp_path):
    (folder_set / "bottle" / "00.npy").rename(folder_set / "bottle" / f"00{NASTY}.npy")
    options = {"methods": "pgd", "conditions": "exact", "per_class": 2, "workers": 0}
    done = advshape.evaluate(folder_set, tmp_path / "out", models="pointnet", **options)
    browser.get((done.folder / "report.html").as_uri())
    assert NASTY in browser.find_element("tag name", "body").text
    assert (browser.find_elements("tag name", "img"), errors(browser)) == ([], [])
    assert len(browser.find_elements("class name", "card")) == 8
    assert browser.find_elements("css selector", "svg .dots")


def test_users_text_stays_text_in_csv_and_markdown():
    (row,) = csv.DictReader(io.StringIO(as_csv([{"object": '=cmd(),"x"\n', "shift": -1.5}])))
    assert row == {"object": '\'=cmd(),"x"\n', "shift": "-1.5"}
    assert "| a\\|b \\<i\\>? night_stand |" in Table("", ["name"], [["a|b <i>\n night_stand"]]).as_markdown()
