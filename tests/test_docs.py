"""The docs stay true: their commands run, their links lead somewhere, and the format table is the registry's.

Run with UPDATE_DOCS=1 to write the format table again.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
IN_BLOCK = re.compile(r"^(?: {4})?(tabgrid [a-z]+ .*|tabgrid formats)$", re.MULTILINE)
IN_TABLE = re.compile(r"\| `(tabgrid [^`]+)` \|$", re.MULTILINE)
PAGE_OF = {"tsv": "csv", "jsonl": "json"}


def commands(page):
    """Those with a URL are left to the tests that have servers."""
    text = page.read_text()
    blocks = "\n".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL) + re.findall(r"^ {4}.*", text, re.MULTILINE))
    return [command for command in IN_BLOCK.findall(blocks) + IN_TABLE.findall(text) if "://" not in command]


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_the_commands_of_a_page_run_in_order(tabgrid, page):
    shutil.copytree(ROOT / "fixtures", ".", dirs_exist_ok=True)
    Path("fixtures").symlink_to(".")
    path = f"{tabgrid.binary.parent}{os.pathsep}{os.environ['PATH']}"
    for command in commands(page):
        done = subprocess.run(command, shell=True, env=os.environ | {"PATH": path}, capture_output=True, text=True)
        assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"


def test_links_lead_to_files():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([^):#]+)[)#]", page.read_text())]
    assert links
    assert [f"{page.name}: {link}" for page, link in links if not (page.parent / link).exists()] == []


def test_every_command_has_examples(tabgrid):
    listed = tabgrid("--help").split("Commands:")[1].split("\n\n")[0]
    names = set(re.findall(r"^  (\w+)", listed, re.MULTILINE)) - {"help"}
    assert len(names) >= 19
    assert [name for name in names if "Examples:" not in tabgrid(f"{name} --help")] == []


def row(entry):
    can = entry["capabilities"] or {}
    edits = [
        verb
        for key, verb in [("append", "append"), ("region_writes", "put"), ("attribute_edits", "attr")]
        if can.get(key)
    ]
    cells = [
        f"[{entry['name']}](formats/{PAGE_OF.get(entry['name'], entry['name'])}.md)",
        " ".join(f"`.{extension}`" for extension in entry["extensions"]),
        can.get("structure", "read only"),
        can.get("attributes", ""),
        ", ".join(edits),
        "yes" if can.get("partial_reads") else "",
        ", ".join(can.get("codecs", [])),
    ]
    return f"| {' | '.join(cells)} |\n"


def test_the_format_table_is_the_registrys(tabgrid):
    page = ROOT / "docs/formats.md"
    table = "".join(map(row, tabgrid.json("formats")))
    expected = re.sub(r"(?<=--- \|\n)(\|.*\n)*", lambda _: table, page.read_text(), count=1)
    if os.environ.get("UPDATE_DOCS"):
        page.write_text(expected)
    assert page.read_text() == expected
