"""The HTML page, as headless Chromium shows it."""

import html
import json
import re

import pytest
from job import NAME_AS_SHOWN, NAME_IN_JSON
from support.commands import run

CHROMIUM = [
    "chromium",
    "--headless",
    "--no-sandbox",  # Containers run it as root.
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--allow-file-access-from-files",
]

# Frames the unchanged page once in each colour scheme, and reports what the browser made of it.
INSPECTOR = """<!DOCTYPE html>
<iframe src="page.html" width="1100" style="color-scheme: light"></iframe>
<iframe src="page.html" width="400" style="color-scheme: dark"></iframe>
<pre></pre>
<script>
function inspect({document: page, getComputedStyle: style, performance, innerWidth}) {
  const all = (selector, root = page) => [...root.querySelectorAll(selector)];
  const texts = (selector, root) => all(selector, root).map(node => node.textContent);
  const centre = node => node.getBBox().x + node.getBBox().width / 2;
  return {
    title: page.title,
    verdict: texts("#verdict")[0],
    warnings: texts("#warnings li"),
    tags: [...new Set(all("*").map(node => node.localName))],
    links: all("[src], [href]").length + performance.getEntriesByType("resource").length,
    colours: [style(page.body).backgroundColor, style(page.body).color],
    overflows: page.documentElement.scrollWidth > innerWidth,
    rows: all("tbody tr").map(row => ({
      cells: texts("td", row),
      bar: all(".bar .axis, .bar circle, .bar .beyond", row).map(centre),
    })),
    figures: all("figure").map(figure => ({
      name: texts("code", figure)[0],
      medians: all(".median", figure).map(centre),
      areas: all(".area", figure).map(node => node.getBBox().height),
      lines: all(".line", figure).map(node => node.getBBox().width),
    })),
  };
}
onload = () => document.querySelector("pre").append(JSON.stringify(Array.from(frames, inspect)));
</script>
"""


@pytest.fixture(scope="module")
def found(tpurr, job):
    tpurr("replay", job, "--on", "sim://v5e-4", "-o", "fast")
    tpurr("replay", job, "--on", "sim://v5e-4?slowdown=100", "-o", "slow")
    return tpurr.json("compare", "fast", "slow", "--html", "page.html", status=1)


@pytest.fixture(scope="module")
def views(tpurr, found):
    """The page on a wide light screen, and on a narrow dark one."""
    inspector = tpurr.folder / "inspector.html"
    inspector.write_text(INSPECTOR)
    profile = f"--user-data-dir={tpurr.folder}/profile"
    dom = run(*CHROMIUM, profile, "--dump-dom", inspector.as_uri()).stdout
    return json.loads(html.unescape(re.search("<pre>(.*)</pre>", dom)[1]))


def test_the_page_has_the_verdict_and_the_warnings(views, found):
    assert views[0]["verdict"] == found["verdict"] == "regressed"
    assert views[0]["warnings"] == found["warnings"] != []


def test_a_program_has_its_change_and_interval(views, found):
    (program,) = (each for each in found["programs"] if each["name"] == NAME_IN_JSON)
    (row,) = (each for each in views[0]["rows"] if NAME_AS_SHOWN in each["cells"])
    verdict, change, interval = row["cells"][:3]
    shown = [float(number) for number in re.findall(r"[-+][\d.]+", f"{change} {interval}")]
    assert verdict == "regressed"
    assert shown == pytest.approx([program["change_percent"], *program["interval_percent"]], abs=1)
    zero, mark = row["bar"]
    assert mark > zero


def test_the_forms_of_one_program_are_told_apart(views, found):
    forms = {
        each["new"]["fingerprint"][:8] for each in found["programs"] if "double" in each["name"]
    }
    names = {cell for row in views[0]["rows"] for cell in row["cells"] if "double" in cell}
    assert len(forms) == 2 and {name[-8:] for name in names} == forms


def test_the_program_and_its_steps_are_drawn(views):
    figures = {figure["name"]: figure for figure in views[0]["figures"]}
    for figure in figures[NAME_AS_SHOWN], figures[f"step of {NAME_AS_SHOWN}"]:
        base, new = figure["medians"]
        assert base < new
        assert len(figure["areas"]) == 2 and min(figure["areas"]) > 0
        assert len(figure["lines"]) == 2 and min(figure["lines"]) > 300


def test_the_page_runs_and_loads_nothing(views):
    assert not {"script", "img", "link", "iframe"} & set(views[0]["tags"])
    assert views[0]["links"] == 0
    assert views[0]["title"] == "regressed: tpurr, by time"


def test_the_page_suits_light_dark_and_narrow_screens(views):
    def brightness(colour):
        return sum(map(int, re.findall(r"\d+", colour))) / 3

    light, dark = ([brightness(colour) for colour in view["colours"]] for view in views)
    assert light[0] > 200 and light[1] < 60
    assert dark[0] < 60 and dark[1] > 200
    assert not any(view["overflows"] for view in views)


def test_bad_flags_are_refused(tpurr, job):
    assert "choose one" in tpurr("compare", job, job, "--json", "--markdown", status=2).stderr
    assert "it is a trace" in tpurr("compare", job, job, "--html", job, status=2).stderr
    assert "absent/page" in tpurr("compare", job, job, "--html", "absent/page", status=2).stderr
