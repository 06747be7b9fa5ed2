"""Every example in the manual runs as written, and prints what the manual shows."""

import re
import shlex
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pytest

from fastbtl.cli import main
from fastbtl.cli.demo import write_samples
from tests.manual.pages import PAGES

COMMANDS = ["demo", "fit", "update", "predict", "evaluate", "diagnose", "suggest"]
COMPILING = "compiling on first use; later runs start faster\n"
# A page gets the simulated files only if it tells its reader where they come from, or writes them itself.
POINTER_TO_FILES = "`fastbtl demo --write .` writes"


class Example(NamedTuple):
    """`shown` is the block of text right under it, if there is one."""

    language: str
    code: str
    shown: str | None


def examples_in(text):
    blocks = re.finditer(r"^```(sh|python)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", text, re.S | re.M)
    return [Example(*block.groups()) for block in blocks]


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    write_samples(folder := tmp_path_factory.mktemp("samples"))
    return folder


@pytest.fixture
def terminal(tmp_path, monkeypatch, capsys):
    """Run an example in an empty folder, and give all that it prints. One page's programs share their variables."""
    monkeypatch.chdir(tmp_path)
    variables = {}

    def run_line(line):
        program, *arguments = shlex.split(line)
        if program == "head":
            _, count, name = arguments
            print(*Path(name).read_text("utf-8").splitlines()[: int(count)], sep="\n")
        elif program == "fastbtl":
            monkeypatch.setattr(sys, "argv", [program, *arguments])
            with pytest.raises(SystemExit) as stop:
                main()
            assert not stop.value.code, (line, capsys.readouterr().out)
        else:
            assert program in ("pip", "pytest", "dask"), line

    def run(language, code):
        monkeypatch.setattr(sys, "stderr", sys.stdout)  # a reader sees both, in the order that they come
        if language == "python":
            exec(code, variables)
        else:
            for line in code.splitlines():
                run_line(line)
        return capsys.readouterr().out.replace(COMPILING, "")

    return run


@pytest.mark.parametrize("name", [name for name, text in PAGES.items() if examples_in(text)])
def test_a_page_prints_what_it_shows(name, terminal, samples):
    if POINTER_TO_FILES in " ".join(PAGES[name].split()):
        shutil.copytree(samples, ".", dirs_exist_ok=True)
    for language, code, shown in examples_in(PAGES[name]):
        if "tcp://SCHEDULER" not in code:
            assert terminal(language, code) == (shown or ""), code


def test_the_command_for_a_cluster_runs_on_a_local_one(terminal, samples):
    (line,) = re.findall(r"^fastbtl .*SCHEDULER.*", PAGES["docs/distributed.md"], re.M)
    Path("votes").mkdir()
    pl.read_csv(samples / "votes.csv").write_parquet("votes/all.parquet")
    terminal("sh", line.replace("tcp://SCHEDULER:8786", "local").replace("/data/", ""))
    assert pl.read_parquet("scores.parquet")["item"][0] == "Albatross"


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_the_commands_in_the_help_run(command, terminal, samples):
    shutil.copytree(samples, ".", dirs_exist_ok=True)
    terminal("sh", "fastbtl fit league.csv --save league.fastbtl")
    examples = " ".join(terminal("sh", f"fastbtl {command} --help").partition("Examples:")[2].split())
    assert examples.startswith("fastbtl ")
    terminal("sh", examples.replace(" fastbtl ", "\nfastbtl "))
