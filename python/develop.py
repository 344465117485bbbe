"""Installs the checkout into the running interpreter's environment, with an extension that cargo has built.

    python python/develop.py target/release/libtabgrid_python.so

Unlike `pip install -e`, it starts no build of its own.
"""

import shutil
import sys
import sysconfig
import tomllib
from pathlib import Path

SOURCES = Path(__file__).resolve().parent


def main(extension: str) -> None:
    project = tomllib.loads((SOURCES.parent / "pyproject.toml").read_text())["project"]
    version = tomllib.loads((SOURCES.parent / "Cargo.toml").read_text())["workspace"]["package"]["version"]
    installed = SOURCES / "tabgrid/_native.abi3.so"
    # Writing over a library that a process has loaded would crash it.
    installed.unlink(missing_ok=True)
    shutil.copy(extension, installed)

    packages = Path(sysconfig.get_path("purelib"))
    (packages / "tabgrid.pth").write_text(f"{SOURCES}\n")
    record = packages / "tabgrid.dist-info"
    record.mkdir(exist_ok=True)
    (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: tabgrid\nVersion: {version}\n")
    lines = []
    for group, entries in ({"console_scripts": project["scripts"]} | project["entry-points"]).items():
        lines += [f"[{group}]\n", *(f"{name} = {target}\n" for name, target in entries.items())]
    (record / "entry_points.txt").write_text("".join(lines))


if __name__ == "__main__":
    main(sys.argv[1])
