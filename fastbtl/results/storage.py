"""A saved result: a zip archive of one JSON file and some NumPy arrays, as docs/format.md describes.

It holds the games, the settings and every score by item and context, and so nothing of how this version numbers them.
"""

import io
import json
import math
import os
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, get_args

import numpy as np
from numpy.typing import DTypeLike

from fastbtl.compute.arrays import INDEX, NO_INDICES, NO_VALUES, Floats, Ints, read_only
from fastbtl.compute.threads import using_threads
from fastbtl.data.coded import Coded, objects
from fastbtl.data.columns import Columns
from fastbtl.data.labels import Index
from fastbtl.data.pairs import Pairs
from fastbtl.data.rows import Ledger, Rows, Sets
from fastbtl.data.sets import MAX_SET_PAIRS, MAX_SET_SIZE, is_repeat
from fastbtl.errors import DataError
from fastbtl.estimators.methods import METHODS
from fastbtl.laplacian.escalation import PreconditionerName
from fastbtl.laplacian.graph.components import Components
from fastbtl.laplacian.graph.edges import Edges
from fastbtl.model.priors.pseudo_games import PseudoGames
from fastbtl.model.problem import Problem
from fastbtl.model.spec import Spec, build_problem, rows_by_group
from fastbtl.results.fit import Fit, Info
from fastbtl.results.view import View
from fastbtl.support.checks import LARGEST
from fastbtl.support.text import printable
from fastbtl.support.writing import write_whole

FORMAT, VERSION = "fastbtl result", 2
_DESCRIPTION = "result.json"
_UNPACKED = 256 * 2**20  # bytes that any file may unpack to; a larger result is saved uncompressed
_MOST_EXPANSION = 2  # of a file's own size, past that
_SETTINGS = ("method", "model", "prior", "drift", "group_sd")
_NUMBERS = ("date", "decay", "sampling_weights")
_MOST = float(np.finfo(float).max)
_DAYS = 3e6  # either side of 1970, which covers the years 1 to 9999

Arrays = dict[str, np.ndarray]


def _solution(fit: Fit, folder: str) -> Iterator[tuple[str, np.ndarray]]:
    nodes = fit.problem.nodes
    yield from {
        f"{folder}item": nodes.item,
        f"{folder}context": nodes.context,
        f"{folder}score": fit.theta[: nodes.count],
    }.items()
    yield f"{folder}extra", np.r_[list(fit.coef.values()), fit.own]


def _arrays(fit: Fit) -> Iterator[tuple[str, np.ndarray]]:
    rows = fit.rows
    yield from {"games/a": rows.games.edges.a, "games/b": rows.games.edges.b, "games/tally": rows.games.tally}.items()
    yield from ((f"games/covariate_{at}", values) for at, values in enumerate(rows.columns.covariates.values()))
    yield from ((f"games/{name}", values) for name, values in rows.columns.numbers.items() if name in _NUMBERS)
    yield from ((f"games/{name}", column.codes) for name, column in rows.columns.categories.items())
    for folder, record in (("sets", rows.sets), ("ledger", rows.counted)):
        yield from ((f"{folder}/{name}", values) for name, values in (record._asdict() if record else {}).items())
    yield from {
        "items/component": fit.components.label,
        "fixed/item": fit.spec.fixed[0],
        "fixed/score": fit.spec.fixed[1],
    }.items()
    if len(fit.spec.leads):
        yield "fixed/lead", fit.spec.leads
    if len(rows.merged_firsts):
        yield "items/firsts", rows.firsts
    if (pseudo_games := fit.spec.pseudo_games) is not None:
        yield "pseudo_games/component", pseudo_games.tier
        yield "pseudo_games/per_opponent", pseudo_games.per_opponent
        yield "pseudo_games/per_link", pseudo_games.per_link
        yield "pseudo_games/share", np.array([pseudo_games.share])
        yield "pseudo_games/scores", pseudo_games.scores
        if len(pseudo_games.spared):
            yield "pseudo_games/spared", pseudo_games.spared
    yield from _solution(fit, "nodes/")
    for code, part in fit.parts.items():
        yield from _solution(part, f"group_{code}/")


def save(view: View, path: str | os.PathLike[str]) -> None:
    fit, rows = (view.behind or view).fit, (view.behind or view).fit.rows
    chosen = {name: getattr(fit.spec, name) for name in _SETTINGS}
    settings = {name: "inf" if value == math.inf else value for name, value in chosen.items()}
    description = {
        "format": FORMAT,
        "version": VERSION,
        "settings": settings | {"preconditioner": fit.preconditioner},
        "items": rows.items.tolist(),
        "item_type": rows.items.dtype.name
        if rows.items.dtype.kind in "iuf"
        else "text"
        if rows.items.dtype.kind == "U"
        else "object",
        "names": None if rows.names is None else rows.names.tolist(),
        "covariates": list(rows.columns.covariates),
        "categories": {name: column.values.tolist() for name, column in rows.columns.categories.items()},
        "whole": rows.whole,
        "unequal_weights": rows.unequal_weights,
        "context": next((code for code, part in fit.parts.items() if part is view.fit), view.context),
        "info": asdict(fit.info),
    }
    members = {_DESCRIPTION: json.dumps(description, allow_nan=False).encode()}
    for name, values in _arrays(fit):
        np.save(buffer := io.BytesIO(), np.ascontiguousarray(values), allow_pickle=False)
        members[f"{name}.npy"] = buffer.getvalue()
    method = zipfile.ZIP_DEFLATED if sum(map(len, members.values())) <= _UNPACKED else zipfile.ZIP_STORED
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, method, compresslevel=1)
    write_whole(Path(path).expanduser(), buffer.getvalue())


class _Archive:
    """Kernels do not check their indices, so everything is checked as it is read."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self.unread = set(archive.namelist())

    def __contains__(self, name: str) -> bool:
        return f"{name}.npy" in self._archive.namelist()

    def read(self, name: str) -> bytes:
        self.unread.discard(name)
        with self._archive.open(name) as member:
            return member.read(self._archive.getinfo(name).file_size + 1)

    def _array(self, name: str, kinds: str, length: int | None) -> np.ndarray:
        stream = io.BytesIO(self.read(f"{name}.npy"))
        _require(np.lib.format.read_magic(stream) == (1, 0), name)
        shape, by_column, dtype = np.lib.format.read_array_header_1_0(stream)
        _require(
            dtype.kind in kinds
            and not by_column
            and len(shape) == 1 + (name == "games/tally")
            and length in (None, shape[0]),
            name,
        )
        return np.frombuffer(stream.getbuffer(), dtype, offset=stream.tell()).reshape(shape)

    def indices(self, name: str, below: int, length: int | None = None, dtype: DTypeLike = INDEX) -> Ints:
        values = self._array(name, "iu", length)
        _require(not len(values) or (values.min() >= 0 and values.max() < below), name)
        return values.astype(dtype)

    def numbers(self, name: str, length: int | None = None, least: float = -np.inf, most: float = np.inf) -> Floats:
        values = self._array(name, "f", length).astype(np.float64)
        is_open = least == -np.inf
        _require(is_open or bool(np.all((values >= least) & (values <= most))), name)
        return values


def _require(is_sound: object, name: str) -> None:
    if not is_sound:
        raise ValueError(f"its {name} is not valid")


def _rows(archive: _Archive, description: dict[str, Any]) -> Rows:
    labels, kind = description["items"], description["item_type"]
    items = objects(labels) if kind == "object" else np.array(labels, str if kind == "text" else np.dtype(kind))
    _require(items.dtype.kind in "iufUO" and len(Index.of(items).items) > 1, "list of items")
    n = len(items)
    tally = archive.numbers("games/tally", None, 0, _MOST)
    a, b = (archive.indices(f"games/{end}", n, len(tally)) for end in "ab")
    m, edges = len(tally), Edges(a, b, n)
    _require(
        tally.shape[1] in (2, 3) and np.all(edges.a != edges.b) and np.all(tally[:, :2].sum(axis=1) > 0),
        "list of games",
    )
    columns = Columns(
        {
            name: archive.numbers(f"games/covariate_{at}", m, -LARGEST, LARGEST)
            for at, name in enumerate(description["covariates"])
        },
        {
            name: archive.numbers(f"games/{name}", m, *((-_DAYS, _DAYS) if name == "date" else (0, LARGEST)))
            for name in _NUMBERS
            if f"games/{name}" in archive
        },
        {
            name: Coded(objects(values), archive.indices(f"games/{name}", len(values) + 1, m))
            for name, values in description["categories"].items()
        },
    )
    sets = ledger = None
    if "sets/start" in archive:
        member, weight = archive.indices("sets/member", n), archive.numbers("sets/weight", None, 0, LARGEST)
        start, picks = (
            archive.indices("sets/start", len(member) + 1, len(weight) + 1, np.int64),
            archive.indices("sets/picks", MAX_SET_SIZE, len(weight), np.int64),
        )
        sizes = np.diff(start)
        _require(
            start[0] == 0
            and start[-1] == len(member)
            and np.all((picks > 0) & (picks < sizes) & (sizes <= MAX_SET_SIZE))
            and np.sum(sizes * (sizes - 1) // 2) <= MAX_SET_PAIRS,
            "list of sets",
        )
        _require(not is_repeat(np.repeat(np.arange(len(sizes)), sizes), member).any(), "list of sets")
        sets = Sets(start, member, picks, weight)
    if "ledger/wins" in archive:
        ledger = Ledger(
            *(archive.numbers(f"ledger/{name}", None if name == "last_day" else n) for name in Ledger._fields)
        )
        _require(len(ledger.last_day) in (0, n), "ledger")
    names = None if description["names"] is None else read_only(objects(description["names"]))
    _require(names is None or (len(names) == n and set(map(type, names)) <= {str, type(None)}), "list of names")
    return Rows(
        read_only(items),
        Pairs(edges, tally),
        columns,
        names,
        sets,
        description["whole"],
        description["unequal_weights"],
        ledger,
        archive.numbers("items/firsts", n, -_MOST, _MOST) if "items/firsts" in archive else NO_VALUES,
    )


def _pseudo_games(archive: _Archive, n: int) -> PseudoGames:
    tier = archive.indices("pseudo_games/component", n, n)
    per_opponent = archive.numbers("pseudo_games/per_opponent", n, 0, _MOST)
    per_link = archive.numbers("pseudo_games/per_link", n, 0, _MOST)
    (share,) = archive.numbers("pseudo_games/share", 1, 0, 1)
    scores = archive.numbers("pseudo_games/scores", None, -LARGEST, LARGEST)
    _require(len(scores) in (0, n), "pseudo_games/scores")
    spared = archive.indices("pseudo_games/spared", n) if "pseudo_games/spared" in archive else NO_INDICES
    return PseudoGames(tier, per_opponent, per_link, float(share), scores, spared)


def _solved(archive: _Archive, folder: str, rows: Rows, spec: Spec) -> tuple[Problem, Floats]:
    problem = build_problem(rows, spec)
    nodes, theta, scales = problem.nodes, problem.origin(), problem.observations.scales
    score = archive.numbers(f"{folder}score", None, -LARGEST, LARGEST)
    item, context = (
        archive.indices(f"{folder}item", len(rows.items), len(score)),
        archive.numbers(f"{folder}context", len(score)),
    )
    node = nodes.place(item, context if len(nodes.parent) else None).node
    _require(np.bincount(node, minlength=nodes.count).all(), "list of scores")
    theta[node], theta[nodes.count :] = (
        score,
        archive.numbers(f"{folder}extra", len(theta) - nodes.count, -_MOST, _MOST),
    )
    theta[nodes.count : nodes.count + len(scales)] *= scales
    return problem, theta


def _view(archive: _Archive, description: dict[str, Any]) -> View:
    rows = _rows(archive, description)
    settings: dict[str, Any] = {
        name: math.inf if value == "inf" else value for name, value in description["settings"].items()
    }
    preconditioner, n = settings.pop("preconditioner"), len(rows.items)
    fixed = archive.indices("fixed/item", n)
    spec = Spec(**settings, fixed=(fixed, archive.numbers("fixed/score", len(fixed), -LARGEST, LARGEST)))
    if "fixed/lead" in archive:
        spec = spec._replace(leads=archive.numbers("fixed/lead", len(fixed), -LARGEST, LARGEST))
    if spec.prior == "auto":
        spec = spec._replace(pseudo_games=_pseudo_games(archive, n))
    _require(
        spec.method in METHODS
        and preconditioner in get_args(PreconditionerName)
        and 0 <= spec.precision <= LARGEST
        and spec.scale >= 0,
        "list of settings",
    )
    label, info = archive.indices("items/component", n, n), Info(**description["info"])
    _require(np.bincount(label).all(), "list of components")
    parts = {}
    for code, part in rows_by_group(rows, spec):
        problem, theta = _solved(archive, f"group_{code}/", part, alone := spec.unfixed())
        parts[code] = Fit(part, alone, problem, theta, problem.item_components, info, preconditioner)
    view = View(
        Fit(
            rows,
            spec,
            *_solved(archive, "nodes/", rows, spec),
            Components(label, int(label.max()) + 1),
            info,
            preconditioner,
            None,
            parts,
        )
    )
    # An optional member whose name was damaged would otherwise pass for one that was never there.
    _require(not archive.unread, "list of members")
    return view if description["context"] is None else view.within(float(description["context"]))


def load_view(path: str | os.PathLike[str]) -> View:
    name, foreign = printable(os.fspath(path)), "is not a result saved by fastbtl"
    try:
        with Path(path).expanduser().open("rb") as file:
            if file.read(2) != b"PK":
                raise DataError(f"{name} {foreign}")
            with zipfile.ZipFile(file) as opened, using_threads():
                if _DESCRIPTION not in opened.namelist():
                    raise DataError(f"{name} {foreign}")
                size, limit = (
                    sum(each.file_size for each in opened.infolist()),
                    max(_UNPACKED, _MOST_EXPANSION * os.fstat(file.fileno()).st_size),
                )
                if size > limit:
                    raise DataError(f"{name} would unpack to {size:,} bytes, which is past the limit of {limit:,}")
                _require(
                    {each.compress_type for each in opened.infolist()} <= {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED},
                    "compression",
                )
                archive = _Archive(opened)
                description = json.loads(archive.read(_DESCRIPTION))
                if not isinstance(description, dict) or description.get("format") != FORMAT:
                    raise DataError(f"{name} {foreign}")
                if description["version"] > VERSION:
                    raise DataError(
                        f"{name} has format version {description['version']}, newer than {VERSION}; upgrade fastbtl "
                        f"to open it"
                    )
                return _view(archive, description)
    except OSError as error:
        raise DataError(f"{name} cannot be read: {error.strerror or error}") from None
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        RuntimeError,
        LookupError,
        TypeError,
        AttributeError,
        ArithmeticError,
        ValueError,
        SyntaxError,
    ) as error:
        if isinstance(error, DataError) and str(error).startswith(name):
            raise
        raise DataError(f"{name} is cut short or damaged: {printable(error)}") from None
