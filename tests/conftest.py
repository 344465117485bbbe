"""Runs the built command line for the tests that compare it with other tools."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
BINARY = Path(os.environ.get("TABGRID", ROOT / "target/release/tabgrid")).resolve()


class Tabgrid:
    """Commands are written as they would be typed, without the program's name."""

    binary = BINARY

    def run(self, command, *, status=0, stdin="", env=None):
        argv = [self.binary, *shlex.split(command)]
        environment = os.environ | (env or {})
        done = subprocess.run(argv, input=stdin, env=environment, capture_output=True, text=True, timeout=120)
        assert done.returncode == status, f"exit {done.returncode}: {done.stderr}"
        return done

    def __call__(self, command, **options):
        return self.run(command, **options).stdout

    def json(self, command, **options):
        return json.loads(self(f"{command} --json", **options))

    def refuses(self, command, **options):
        """Returns the message, once the command is seen to leave no file behind."""
        before = sorted(Path().rglob("*"))
        message = self.run(command, status=2, **options).stderr
        assert sorted(Path().rglob("*")) == before
        return message


@pytest.fixture
def tabgrid(tmp_path, monkeypatch):
    """The command line, with an empty working directory."""
    monkeypatch.chdir(tmp_path)
    return Tabgrid()
