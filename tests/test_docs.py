"""Every command and example in the manual runs, or has a comment such as `# needs data` and is only parsed."""

import ast
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import advshape
from advshape.cli.main import parse
from advshape.report.glossary import TERMS

ROOT = Path(__file__).parent.parent
README = ROOT / "README.md"
TUTORIAL = ROOT / "docs/tutorial.md"
MANUAL = [README, *sorted(ROOT.glob("docs/*.md"))]
PAGES = [*MANUAL, ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md"]
MARK = re.compile(r"# needs (data|a GPU|a cluster|minutes)")
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
CHEAPER = {"attack": ["--steps", "60"], "evaluate": ["--workers", "0"]}
each_page = pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)


def blocks(page, language):
    return [text for kind, text in BLOCK.findall(page.read_text("utf-8")) if kind == language]


def commands(page):
    """Those in blocks, then those in the text. There, `advshape train` alone is a name."""
    lines = [line for block in blocks(page, "sh") for line in block.replace("\\\n", " ").splitlines()]
    spans = [span.replace("\n", " ") for span in re.findall(r"`([^`]+)`", BLOCK.sub("", page.read_text("utf-8")))]
    return [*filter(words_of, lines), *(span for span in spans if re.match(r"advshape \S+ |python ", span))]


def words_of(command):
    """Without its comment, or the variables that it sets."""
    return shlex.split(re.sub(r"^(\w+=\S+\s+)+", "", command), comments=True)


def run(command, cli):
    """Returns what it printed. tests/install.sh installs, and `make` is what runs the tests."""
    program, *arguments = words_of(command)
    if MARK.search(command) or program in ("make", "pip"):
        return ""
    if program == "advshape":
        status, out, err = cli(*arguments, *CHEAPER.get(arguments[0], []))
    else:
        script = arguments[0] if Path(arguments[0]).exists() else ROOT / arguments[0]
        done = subprocess.run([sys.executable, script, *arguments[1:]], capture_output=True, text=True)
        status, out, err = done.returncode, done.stdout, done.stderr
    assert status == (3 if "# exits with 3" in command else 0), (command, out, err)
    return out


def without_figures(text):
    return re.sub(r"\d[\d.]*", "0", text)


def test_the_tutorial_runs_and_prints_what_it_shows(cli):
    shutil.copytree(ROOT / "examples/tutorial", ".", dirs_exist_ok=True)
    printed = "".join(run(command, cli) for command in commands(TUTORIAL))
    for line in "".join(blocks(TUTORIAL, "text")).splitlines():
        assert without_figures(line.strip()) in without_figures(printed)
    plain, hardened = (advshape.load_evaluation(run).summary["worst_case"][0] for run in ("plain", "hardened"))
    assert plain["broken"] == 4
    assert hardened["median_change"] > plain["median_change"]


def test_the_other_pages_commands_run(cli):
    """In one folder, since they go on from the README's result."""
    for page in MANUAL:
        for command in commands(page) if page != TUTORIAL else []:
            run(command, cli)
    assert {"adversarial.stl", "verification.html"} <= {path.name for path in Path("out/chair").iterdir()}
    assert Path("chair.png").exists()


@pytest.mark.parametrize("page", [page for page in MANUAL if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": __name__}
    for example in blocks(page, "python"):
        code = compile(example, page.name, "exec")
        if not MARK.match(example):
            exec(code, names)
            assert names["result"].outcome == "broken"


@each_page
def test_every_command_is_understood(page):
    assert {kind for kind, _ in BLOCK.findall(page.read_text("utf-8"))} <= {"sh", "python", "text"}
    for command in commands(page):
        program, *arguments = words_of(command)
        if program == "advshape":
            parse(arguments)
        elif program == "python":
            source = ((ROOT / "examples/tutorial" if page == TUTORIAL else ROOT) / arguments[0]).read_text("utf-8")
            if ".parse_args()" in source:  # The others pass their arguments on.
                assert all(f'"{flag}"' in source for flag in arguments if flag.startswith("--")), command
        elif program == "make":
            assert f"\n{arguments[0]}:" in (ROOT / "Makefile").read_text()
        else:
            assert [program, *arguments] == ["pip", "install", "."]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", BLOCK.sub("", path.read_text("utf-8")), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], anchor


def test_the_readme_leads_to_every_page():
    assert all(f"(docs/{page.name}" in README.read_text("utf-8") for page in MANUAL[1:])


def test_the_manual_is_short():
    assert sum(len(page.read_text("utf-8").split()) for page in MANUAL) <= 14_000


def test_the_glossary_agrees_with_the_reports():
    entries = re.findall(r"^- \*\*(.+?):\*\* (.*(?:\n  .*)*)", (ROOT / "docs/glossary.md").read_text("utf-8"), re.M)
    assert len(entries) >= 10
    for name, meaning in entries:
        term = next(term for term in TERMS if re.fullmatch(term.pattern, name, re.IGNORECASE))
        assert " ".join(meaning.lower().split()).rstrip(".") in term.meaning.lower()


def test_each_warning_has_its_line():
    quoted = re.findall(r"^\| `(.+?)`", (ROOT / "docs/warnings.md").read_text("utf-8"), re.MULTILINE)
    patterns = [".*".join(map(re.escape, words.split("…"))) for words in quoted]
    sources = [path.read_text("utf-8") for path in ROOT.glob("src/advshape/**/*.py")]
    warnings = [
        ast.unparse(node.args[0]).replace("\\'", "'")
        for source in sources
        if "log.warning(" in source
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "log.warning"
    ]
    # The others only pass on a sentence that is worded elsewhere.
    worded = [warning for warning in warnings if re.search(r"[a-z]+ [a-z]+", warning)]
    assert worded
    for warning in worded:
        assert any(re.search(pattern, warning) for pattern in patterns), warning
    for pattern in patterns:
        assert any(re.search(pattern, source) for source in sources), pattern


def test_the_leaderboard_is_that_of_the_committed_cards_and_they_are_of_the_bundled_weights():
    cards = ROOT / "benchmarks/cards"
    assert advshape.leaderboard(cards).as_markdown(level=3) in (ROOT / "docs/results.md").read_text("utf-8")
    for path in cards.iterdir():
        model = json.loads(path.read_text("utf-8"))["model"]
        assert advshape.load_victim(model["name"]).sha256 == model["sha256"]
