"""The report of `tabgrid advise`, as headless Chromium shows it."""

import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

HOSTILE = "<img src=x onerror=\"document.title='ran'\"><script>document.title='ran'<\\script>&amp;"
SCHEMES = {"dark": 0, "light": 1}
# The report forbids scripts, so a page around it does the looking.
OBSERVER = """<iframe src="report.html" width="1100" height="900" onload="look(this.contentWindow)"></iframe><pre></pre>
<script>
function look(page) {
  const all = (selector) => [...page.document.querySelectorAll(selector)];
  const style = page.getComputedStyle(page.document.body);
  document.querySelector("pre").textContent = JSON.stringify({
    title: page.document.title,
    text: page.document.body.innerText,
    command: all("#command")[0].textContent,
    colours: [style.backgroundColor, style.color].map((colour) => Number(colour.match(/\\d+/))),
    dots: all("circle").filter((dot) => dot.getBoundingClientRect().width > 0).length,
    rows: all("details tbody tr").length,
    foreign: all("script, img, link, iframe, [src], [href], [onerror]").length,
    overflow: page.document.documentElement.scrollWidth - page.innerWidth,
  });
}
</script>"""


def seen(scheme):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "these tests need `chromium` on the PATH"
    Path("observer.html").write_text(OBSERVER)
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
    flags += f" --blink-settings=preferredColorScheme={SCHEMES[scheme]}"
    flags += " --no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""
    profile, page = Path("profile").resolve(), Path("observer.html").resolve()
    command = [chromium, *flags.split(), f"--user-data-dir={profile}", page.as_uri()]
    done = subprocess.run(command, check=True, capture_output=True, text=True, timeout=120)
    return json.loads(html.unescape(re.search("<pre>(.*?)</pre>", done.stdout, re.DOTALL)[1]))


@pytest.mark.parametrize("scheme", SCHEMES)
def test_the_page_shows_every_candidate_legibly(tabgrid, scheme):
    pd.DataFrame({"n": range(500)}).to_csv("in.csv", index=False)
    advice = tabgrid.json("advise in.csv --access rows --report report.html")
    page = seen(scheme)
    background, ink = page["colours"]
    assert (background - ink) * (1 if scheme == "light" else -1) > 180
    assert page["dots"] == page["rows"] == len(advice["candidates"])
    assert page["command"] == advice["choice"]["command"]
    assert page["foreign"] == 0 and page["overflow"] <= 0


def test_names_from_the_file_stay_text(tabgrid):
    name = "<img src=y>&lt;.csv"
    pd.DataFrame({HOSTILE: range(500)}).to_csv(name, index=False)
    advice = tabgrid.json(f"advise '{name}' --report report.html")
    page = seen("light")
    assert page["title"] == f"Formats for {name}"
    assert HOSTILE in page["text"]
    assert page["command"] == advice["choice"]["command"]
    assert page["foreign"] == 0
