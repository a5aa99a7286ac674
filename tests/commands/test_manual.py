"""The README and docs/: their links, their flags, and the samples that need no hardware."""

import re
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def links_of(page):
    """Each link within the repository, as a path and an anchor."""
    links = re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text())
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in links]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def commands_of(page):
    return re.findall(r"^    tpurr (.*)", page.read_text(), re.MULTILINE)


def sample_of(page, language):
    return re.search(f"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]


@pytest.fixture
def checkout(tpurr):
    """The command, in a folder where the manual's relative paths hold."""
    for name in "examples", "traces":
        (tpurr.folder / name).symlink_to(ROOT / name)
    return tpurr


def test_every_link_leads_somewhere():
    for page in PAGES:
        for path, anchor in links_of(page):
            assert path.exists(), f"{page.name} links to {path}"
            assert not anchor or anchor in anchors_of(path), f"{page.name} links to #{anchor}"


def test_the_readme_links_to_every_page():
    assert set(PAGES[1:]) <= {path for path, _ in links_of(PAGES[0])}


def test_every_flag_of_a_command_is_its_verbs(tpurr):
    commands = [command for page in PAGES for command in commands_of(page)]
    helps = {verb: tpurr("help", verb).stdout for verb in {c.split()[0] for c in commands}}
    assert len(helps) > 8
    for command in commands:
        own_words = re.split(" -- | #", command)[0]
        for flag in re.findall(r"--[a-z][a-z-]*", own_words):
            assert re.search(f"{flag}[= ]", helps[command.split()[0]]), command


def test_the_readmes_commands_work_in_their_order(checkout):
    path = f"{Path(sys.executable).parent}:/usr/bin:/bin"
    printed = [
        checkout(*shlex.split(command, comments=True), PATH=path).stdout
        for command in commands_of(PAGES[0])
        if not command.startswith(("bench", "doctor"))  # These have tests of their own.
    ]
    losses = re.findall(r"fell from ([\d.]+) to ([\d.]+)", "".join(printed))
    assert len(losses) == 1 + 4 + 1 + 1 and len(set(losses)) == 1
    assert float(losses[0][1]) < float(losses[0][0]) / 2
    assert "verified: 100 of 100" in "".join(printed)


def test_the_sql_runs_and_its_first_query_agrees_with_info(tpurr):
    trace = ROOT / "traces/flax-mlp.trace"
    with closing(sqlite3.connect(f"{trace.as_uri()}?immutable=1", uri=True)) as database:
        queries = sample_of("docs/trace-format.md", "sql").split(";")
        answers = [database.execute(query).fetchall() for query in queries]
    counts = {kind: count for kind, count in tpurr.info(trace)["ops"].items() if count}
    assert {kind: count for kind, count, *_ in answers[0]} == counts


def test_an_extracted_program_runs_on_xla_as_the_sample_says(checkout):
    page = "docs/reference/diagnosis.md"
    (command,) = [command for command in commands_of(ROOT / page) if "--files" in command]
    checkout(*shlex.split(command))
    script = sample_of(page, "python").replace("print(", "*_, loss = (") + (
        "recorded = np.load(folder / manifest['outputs'][-1]['file'])\n"
        "np.testing.assert_allclose(loss, recorded, rtol=1e-2)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=checkout.folder, check=True)
