"""Each format is read by its own rules, and within the stated limits."""

import gzip
import os
import tracemalloc
import uuid
import zipfile
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from fastbtl import DataError, DataWarning, fit, read
from fastbtl.reading.formats import source
from tests.reading.games import points

PGN = """% an escaped line, with [White "Ash"] and {
[Event "The \\"Open\\"] final"] [Date "1993.??.??"]
; a remark, with [White "Ash"] and {
[White "Oak"][Black "Yew"]
% another
[Result "1-0"]

1. e4 { a reply was tried in
[White "Ash"]
[Black "Elm"]
[Result "0-1"]
but not here; } e5 ; not [White "Ash"] {
2. d4 (2. f4 {[%clk 1:00]}) 1-0

[Event "x"]
[Date "1993.05.??"]
[Black "Oak"]
[White "Yew"]
[Result "1/2-1/2"]

1/2-1/2

[Event "x"]
[Date "1993.05.09"]
[White "Yew"]
[Black "Oak"]
[Result "0-0"]

0-0

[Event "x"]
[Date "1993.05.09"]
[White "?"]
[Black "Oak"]
[Result "1-0"]

1-0
"""


@pytest.mark.parametrize("block", [100, 111, 130, 2**20])
def test_pgn_by_its_standard_wherever_its_blocks_end(block, saved, monkeypatch):
    monkeypatch.setattr(source, "_BLOCK", block)
    path = saved(PGN * 3, "g.pgn")
    with pytest.warns(DataWarning, match="skipped 6 rows"):
        assert points(read(path)) == {"Oak": 4.5, "Yew": 1.5}
    first = fit(path, date="Date", where={"Event": 'The "Open"] final'}, prior=1)
    assert first.last_played.tolist() == [date(1993, 1, 1)] * 2
    assert fit(path, date="Date", where={"Result": "1/2-1/2"}).last_played[0] == date(1993, 5, 1)
    with pytest.raises(DataError, match="line 38: a comment is never closed"):
        read(saved(PGN + "{ and so on\n" + "and on\n" * 100, "g.pgn"))
    with pytest.raises(DataError, match="line 15: unknown outcome '½'"):
        read(saved(PGN.replace('"1/2-1/2"', '"½"'), "g.pgn"), codes={"1-0": "a", "0-0": "skip"})


def test_pgn_in_latin_1_or_zstandard(saved):
    game = '[White "Réti"]\n[Black "Yew"]\n[Result "1-0"]\n\n1-0\n'.encode("latin-1")
    with pytest.raises(DataError, match=r'line 1: .*encoding="latin-1"'):
        read(saved(game, "g.pgn"))
    assert points(read(saved(game, "g.pgn"), encoding="latin-1")) == {"Réti": 1, "Yew": 0}
    for opening in (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18\x04\0\0\0"):
        with pytest.raises(DataError, match="Zstandard; decompress it"):
            read(saved(opening + bytes(20), "g.pgn.zst"))


def test_the_moves_of_pgn_are_never_all_in_memory(saved, monkeypatch):
    monkeypatch.setattr(source, "_BLOCK", 2**16)
    game = '[White "Oak"]\n[Black "Yew"]\n[Result "1-0"]\n\n' + "1. e4 e5 { a long remark }\n" * 4000
    read(saved(game, "g.pgn"))
    path = saved(game * 50, "g.pgn")
    tracemalloc.start()
    try:
        assert points(read(path))["Oak"] == 50
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 4
    finally:
        tracemalloc.stop()


def test_preflib_in_its_older_form_is_refused_wherever_it_is_cut(saved):
    whole = "3\n1,Oak\n2,Yew\n3,Ash\n7,7,3\n4,1,2,3\n2,2,1,3\n1,3,2,1\n"
    assert points(read(saved(whole, "g.soc"))) == {"Ash": 1, "Oak": 4, "Yew": 2}
    for lines in range(1, 8):
        with pytest.raises(DataError, match="cut short"):
            read(saved("\n".join(whole.split("\n")[:lines]), "g.soc"))
    with pytest.raises(DataError, match="cut short"):
        read(saved(whole[:-3], "g.soc"))


def test_an_unused_column_of_a_workbook_may_mix_types(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "g.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([["note", "winner", "loser"], [3.5, 1, 2], [True, 1, 2], [None, 2, 1]]):
            sheet.write_row(number, 1, row)
        sheet.write(3, 1, 0.5, book.add_format({"num_format": "[h]:mm"}))
    assert points(read(tmp_path / "g.xlsx")) == {1: 2, 2: 1}


def test_parquet_with_an_offset_for_a_time_zone(tmp_path):
    evening = pa.array([datetime(2024, 3, 1, 20, tzinfo=UTC)] * 2, pa.timestamp("us", "+05:30"))
    pq.write_table(pa.table({"winner": [1, 2], "loser": [2, 1], "at": evening}), tmp_path / "g.parquet")
    environment = dict(os.environ)
    assert points(read(tmp_path / "g.parquet")) == {1: 1, 2: 1}
    assert fit(tmp_path / "g.parquet", date="at").last_played[0] == date(2024, 3, 2)
    assert dict(os.environ) == environment


UUIDS = [uuid.UUID(int=2**127 + 1), uuid.UUID(int=2**127 + 2)]


@pytest.mark.parametrize(
    ("ids", "labels"),
    [
        (pa.array([Decimal(7), Decimal(10)], pa.decimal128(38, 0)), [7, 10]),
        (pa.array([Decimal("7.00"), Decimal("10.00")], pa.decimal128(9, 2)), [7, 10]),
        (pa.array([Decimal(7), Decimal(10**30)], pa.decimal128(38, 0)), ["7", str(10**30)]),
        (pa.array([each.bytes for each in UUIDS], pa.uuid()), list(map(str, UUIDS))),
        (pa.array([b"Oak", b"Yew"]), ["Oak", "Yew"]),
    ],
    ids=["decimal", "scaled", "wide", "uuid", "bytes"],
)
def test_parquet_ids_from_databases_are_labels(ids, labels, tmp_path):
    columns = {"a": ids.take([0, 1, 0]), "b": ids.take([1, 0, 1]), "winner": ids.take([0, 0, 1])}
    pq.write_table(pa.table(columns), tmp_path / "g.parquet")
    assert points(read(tmp_path / "g.parquet")) == dict(zip(labels, [2, 1], strict=True))


def test_the_limits_on_size(saved, monkeypatch):
    monkeypatch.setattr(source, "ALWAYS_UNPACKED", 2**20)
    content = b"winner,loser\n" + b"Oak,Yew\n" * 2**19
    assert points(read(saved(content)))["Oak"] == 2**19
    with pytest.raises(DataError, match="past the limit of 1 MiB; unpack it first"):
        read(saved(gzip.compress(content), "g.csv.gz"))
    monkeypatch.setattr(source, "MAX_BYTES", 2**21)
    with pytest.raises(DataError, match="past the limit of 2 MiB; split it"):
        read(saved(content))


def test_the_limits_on_width(saved, tmp_path):
    assert len(read(saved("winner,loser" + ",x" * 9_998 + "\nOak,Yew\n")).items) == 2
    fields = ",".join(f'"{number}": 1' for number in range(10_001))
    for path in (saved("winner,loser" + ",x" * 9_999 + "\nOak,Yew\n"), saved(f"[{{{fields}}}]", "g.json")):
        with pytest.raises(DataError, match="10,001 columns is past the limit"):
            read(path)
    with xlsxwriter.Workbook(tmp_path / "g.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "winner")
        sheet.write("XFD1048576", "a stray cell")
    with pytest.raises(DataError, match="cells up to XFD1048576 is past the limit"):
        read(tmp_path / "g.xlsx")


def test_an_archive_of_several_files_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "g.zip", "w") as archive:
        for name in ("one.csv", "two.csv"):
            archive.writestr(name, "winner,loser\nOak,Yew\n")
    with pytest.raises(DataError, match="holds 2 files"):
        read(tmp_path / "g.zip")
