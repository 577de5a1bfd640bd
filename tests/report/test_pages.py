import os
import shutil
from urllib.parse import unquote

import numpy as np
import pytest

import advshape
from advshape.geometry.cloud import Cloud
from advshape.geometry.mesh import Mesh
from advshape.geometry.queries import MeshIndex
from advshape.report.page import Card, page
from advshape.report.pages import run_page
from advshape.report.run_tables import run_tables
from advshape.report.views import BRIEF, object_views, views_of
from advshape.sensing.conditions import Specimen

NASTY = "</script><img src=x onerror=document.title='hacked'>"
LONG = "an_adjustable_office_chair_with_armrests_and_a_headrest_in_its_lowest_position"
INK = """
const pixels = arguments[0].getContext('2d').getImageData(0, 0, arguments[0].width, arguments[0].height).data;
const found = {drawn: 0, warm: 0, blue: 0, place: 0};
for (let i = 0; i < pixels.length; i += 4) if (pixels[i + 3]) {
  found.drawn += 4 / pixels.length;
  found.warm += pixels[i] > pixels[i + 2];
  found.blue += pixels[i + 2] > 3 * pixels[i];
  found.place += i;
}
return found;
"""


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


@pytest.fixture(scope="module")
def large_run(made_up, solid, tmp_path_factory):
    """400 solids that all differ, on two models and behind a defence, with long names and failures."""
    rng, run = np.random.default_rng(0), made_up(("chair", "sofa", LONG, NASTY))
    for model, median in (("plain", 0.01), (f"checkpoints/{LONG}.pth", 0.02)):
        changes = [each if each < 0.04 else np.inf for each in median * rng.lognormal(0, 0.6, 400)]
        changes[::80] = [None] * 5
        run.add(changes, model, sor=changes).add(changes, model, known="sor", sor=changes)
    clean = Specimen(Cloud(np.zeros((1, 3)), np.zeros((1, 3))), solid("chair"))
    views = object_views(clean, clean, False, BRIEF)

    def arrays_of(row):
        own = np.random.default_rng(int(row.key.split()[0]))
        noisy = {"clean.vertices": own, "solid.vertices": rng}
        changed = {name: views[name] + each.integers(-80, 80, views[name].shape, "i2") for name, each in noisy.items()}
        return views | changed | {"solid.moved": rng.integers(0, 256, len(views["solid.moved"]), "u1")}

    summary, path = run.summary(), tmp_path_factory.mktemp("run") / "report.html"
    path.write_text(run_page(summary, run_tables(summary), run.rows, arrays_of), "utf-8")
    return path


def visit(browser, path, width=900, scheme="light"):
    screen = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": width < 500}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    browser.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": screen["mobile"]})
    features = [{"name": "prefers-color-scheme", "value": scheme}]
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
    browser.get(path.as_uri())
    browser.execute_async_script("ready.then(arguments[0])")


def find(browser, selector):
    return browser.find_elements("css selector", selector)


def texts(browser, selector):
    return browser.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector
    )


def touch(browser, moments):
    """Each moment has the place of each finger."""
    kinds = "touchStart", *["touchMove"] * (len(moments) - 1), "touchEnd"
    for kind, places in zip(kinds, [*moments, []], strict=True):
        fingers = [{"x": x, "y": y, "id": number} for number, (x, y) in enumerate(places)]
        browser.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})


def ink(browser, canvas):
    browser.execute_script("arguments[0].closest('.views').viewer.draw()", canvas)
    return browser.execute_script(INK, canvas)


def assert_offline_and_sound(browser):
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert not [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"]


def test_an_attacks_page_has_the_verdict_objects_that_move_together_and_the_files(browser, quick_victim, tmp_path):
    from selenium.webdriver import ActionChains, Keys

    result = advshape.attack(quick_victim, "bottle", steps=60, size_mm=200)
    visit(browser, result.save(tmp_path / "bottle") / "report.html")
    assert find(browser, ".verdict")[0].text.startswith("The model is fooled")
    largest = max(
        MeshIndex(Mesh(other.vertices, other.faces)).distances(one.vertices).max()
        for one, other in ((result.mesh, result.clean_mesh), (result.clean_mesh, result.mesh))
    )
    assert float(texts(browser, ".figures dd")[1].split()[0]) == pytest.approx(largest, rel=0.05)
    assert find(browser, ".file a")[0].get_attribute("href") == (tmp_path / "bottle/adversarial.stl").as_uri()
    assert f"× {result.mesh.extents[2]:.1f} mm" in find(browser, ".file")[0].text

    canvases = find(browser, "canvas")
    before = [ink(browser, canvas) for canvas in canvases]
    assert before[0]["warm"] == 0 < before[1]["warm"]
    ActionChains(browser).drag_and_drop_by_offset(canvases[0], 60, 60).perform()
    assert ink(browser, canvases[1])["place"] != before[1]["place"]
    browser.refresh()
    for _ in range(12):
        if browser.switch_to.active_element.get_attribute("class") != "views":
            ActionChains(browser).send_keys(Keys.TAB).perform()
    ActionChains(browser).send_keys("+").perform()
    for canvas, earlier in zip(find(browser, "canvas"), before, strict=True):
        assert ink(browser, canvas)["drawn"] > 1.3 * earlier["drawn"] > 0.05
    assert_offline_and_sound(browser)


def test_dropped_and_far_moved_points_are_in_the_picture(browser, rng, tmp_path):
    points = rng.normal(0, 0.2, (4000, 3))
    far = points.copy()
    far[1] = 0, 0, 3
    clean, *changed = (Specimen(Cloud(each, each)) for each in (points, points[:3000], far))
    cards = [Card("", "", views_of(object_views(clean, each, True, BRIEF))) for each in changed]
    (tmp_path / "page.html").write_text(page("paper.html", [], answers=[], galleries={"": cards}), "utf-8")
    visit(browser, tmp_path / "page.html")
    first, dropped, _, moved = (ink(browser, canvas) for canvas in find(browser, "canvas"))
    assert (first["blue"], first["warm"]) == (0, 0)
    assert dropped["blue"] > 0 < moved["warm"]


def test_a_large_run_is_small_and_its_objects_can_be_searched_filtered_and_sorted(browser, large_run):
    from selenium.webdriver.support.select import Select

    def choose(name, text):
        Select(find(browser, f"[name={name}]")[0]).select_by_visible_text(text)

    assert large_run.stat().st_size < 10_000_000
    visit(browser, large_run)
    assert "is more robust than plain" in find(browser, "#answers")[0].text
    assert browser.execute_script("return data.lists[0].entries.filter(each => data.pictures[each[6]]).length") == 395
    changes = [float(text.split()[-2]) for text in texts(browser, "#cards .note")]
    assert changes == sorted(changes) and len(set(changes)) > 6
    choose("outcome", "not evaluated")
    choose("order", "name")
    assert texts(browser, "#cards h3") == [f"chair/{number}.off" for number in range(0, 400, 80)]
    choose("outcome", "all")
    choose("label", NASTY)
    find(browser, "#all")[0].click()
    assert len(texts(browser, "#cards h3")) == 100
    find(browser, "[name=words]")[0].send_keys("/399.")
    assert texts(browser, "#cards h3") == [f"{NASTY}/399.off"]
    assert not find(browser, "img")
    assert_offline_and_sound(browser)


def test_terms_explain_themselves_and_tables_and_charts_can_be_saved(browser, large_run):
    visit(browser, large_run)
    term = next(each for each in find(browser, "#answers .term") if each.text.lower() == "robust accuracy")
    term.send_keys("")
    assert "still reads rightly" in find(browser, "#meaning")[0].text
    links = browser.execute_script("return [...document.querySelectorAll('[download]')].map(a => [a.download, a.href])")
    saved = {name: unquote(address.partition(",")[2]) for name, address in links}
    assert len(saved) == 2 * len(find(browser, "table")) + len(find(browser, "svg"))
    assert saved["worst-case.csv"].count("\n") == 5
    assert saved["worst-case.tex"].endswith("\\end{table}\n")


def test_on_a_dark_phone_nothing_is_off_screen_a_pinch_zooms_and_a_swipe_scrolls(browser, large_run):
    from selenium.webdriver.support.wait import WebDriverWait

    visit(browser, large_run, 360, "dark")
    assert find(browser, "body")[0].value_of_css_property("background-color") == "rgba(18, 22, 29, 1)"
    rightmost = """
    document.querySelectorAll('details').forEach(each => each.open = true);
    const parts = [...document.querySelectorAll('td, svg, p, h3, select')];
    return Math.max(...parts.map(each => each.getBoundingClientRect().right));
    """
    assert browser.execute_script(rightmost) <= 360
    middle = "arguments[0].scrollIntoView({block: 'center'}); return scrollY"
    before = browser.execute_script(middle, find(browser, ".views")[0])
    touch(browser, [[(170 - gap, 450), (190 + gap, 450)] for gap in (0, 20, 40)])
    assert browser.execute_script("return arguments[0].viewer.pose.zoom", find(browser, ".views")[0]) > 2
    touch(browser, [[(100, y)] for y in range(450, 250, -50)])
    WebDriverWait(browser, 20, 0.05).until(lambda _: browser.execute_script("return scrollY") > before + 50)


def test_printing_draws_every_picture_and_unfolds_every_table(browser, large_run):
    visit(browser, large_run)
    watch = f"""
    const ink = function () {{ {INK} }};
    addEventListener('beforeprint', () => window.printed = [
      [...document.querySelectorAll('canvas')].map(each => ink(each).drawn > 0.02),
      document.querySelectorAll('details:not([open])').length,
    ]);
    """
    browser.execute_script(watch)
    browser.execute_cdp_cmd("Page.printToPDF", {"pageRanges": "1"})
    assert browser.execute_script("return window.printed") == [[True] * 24, 0]
