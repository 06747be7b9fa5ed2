"""Saved results: the same answers back, in this release and every later one."""

import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal

from fastbtl import DataError, fit, load
from tests.conftest import allows
from tests.results.examples import KINDS, example

SAVED = sorted(Path(__file__).parent.glob("version_*/*.fastbtl"))


def assert_same(found, expected, tolerance):
    board = {"intervals": expected.method != "asr", "counts": True, "versus": expected}
    pairs = [(found, expected), *((found.group(name), expected.group(name)) for name in expected.groups)]
    for one, other in pairs:
        # Rounding alone orders the rows of items that share a rank.
        frames = (each.to_frame(**board).sort("item") for each in (one, other))
        assert_frame_equal(*frames, rel_tol=tolerance, abs_tol=tolerance)
        fixtures = [0, 1], 2, dict.fromkeys(expected.coef.keys() - {"size", "height"}, 1)
        assert_allclose(one.probabilities(*fixtures), other.probabilities(*fixtures), atol=tolerance)
    for name in (
        "method",
        "model",
        "prior",
        "drift",
        "group_sd",
        "margin_sd",
        "draw",
        "draw_stderr",
        "coef",
        "coef_stderr",
        "log_likelihood",
    ):
        assert getattr(found, name) == pytest.approx(getattr(expected, name), abs=tolerance)
    if expected.drift is not None:
        assert_frame_equal(found.history(stderr=True), expected.history(stderr=True), abs_tol=tolerance)


@allows("does not exist", "absent from these games")
@pytest.mark.parametrize("kind", KINDS)
def test_a_result_comes_back_whole(kind, tmp_path):
    result = example(kind)
    result.save(tmp_path / "saved")
    for copy in (load(tmp_path / "saved"), pickle.loads(pickle.dumps(result))):
        assert_same(copy, result, 1e-13)
        assert (copy.info, copy.items.dtype, copy.to_html()) == (result.info, result.items.dtype, result.to_html())
        if kind not in ("teams", "races"):
            assert_array_equal(copy.suggest_pairs(2), result.suggest_pairs(2))
    assert_allclose(fit([0], [1], [2], [1], method="mle", init=copy).scores, [np.log(2) / 2, -np.log(2) / 2])


@allows("does not exist")
@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_files_of_every_version_still_open(path):
    assert_same(load(path), example(path.stem), 1e-6)


def test_every_kind_of_fit_has_a_saved_file():
    assert {path.stem for path in SAVED} == set(KINDS)


@allows("does not exist")
@pytest.mark.parametrize(
    "kind", ["wls", "mle", "rankings", "newcomer", "drift_and_groups", "races", "features", "frozen", "margin"]
)
def test_one_wrong_bit_in_any_member_name_is_refused(kind, tmp_path):
    example(kind).save(path := tmp_path / "saved")
    whole = path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
    for name in names:
        damaged = bytearray(whole)
        damaged[whole.rindex(name.encode()) + 1] ^= 2  # the last copy is in the archive's directory
        path.write_bytes(damaged)
        with pytest.raises(DataError, match=r"damaged|not a result"):
            load(path)


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda m: m.update({"result.json": json.dumps(json.loads(m["result.json"]) | {"version": 4})}),
            "newer than 3; upgrade",
        ),
        (lambda m: m.pop("result.json"), "not a result saved by fastbtl"),
        (lambda m: m.update({"result.json": "[" * 10**5}), "damaged"),
        (lambda m: m.pop("games/b.npy"), "damaged"),
        (lambda m: m.update({"games/a.npy": m["games/a.npy"][:-4] + b"\xff" * 4}), "games/a is not valid"),
        (lambda m: m.update({"games/a.npy": m["games/a.npy"].replace(b"'<u4'", b"'|O' ")}), "games/a is not valid"),
        (lambda m: m.pop("terms/covariates/value.npy"), "damaged"),
        (lambda m: m.update({"terms/scores/item.npy": m["terms/scores/item.npy"][:-4] + bytes(4)}), "list of scores"),
        (lambda m: m.update({"padding": bytes(300 * 2**20)}), "past the limit"),
    ],
)
def test_unsound_files_are_refused(change, message, tmp_path):
    example("drift").save(path := tmp_path / "saved")
    rewritten(path, change)
    with pytest.raises(DataError, match=message):
        load(path)


def test_a_cut_or_foreign_file_is_refused(tmp_path):
    example("mle").save(path := tmp_path / "saved")
    whole = path.read_bytes()
    for content in (b"item,score\n", *(whole[:end] for end in range(0, len(whole), 211))):
        path.write_bytes(content)
        with pytest.raises(DataError, match=r"not a result|cut short"):
            load(path)
