import sys
from typing import NamedTuple

import pytest

from fastbtl.cli import main


class Run(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder that holds games.csv."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "games.csv").write_text("item_a,item_b,wins_a,wins_b\nA,B,20,10\nB,C,2,1\n")

    def call(line):
        monkeypatch.setattr(sys, "argv", ["fastbtl", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return Run(stop.value.code or 0, *capsys.readouterr())

    return call
