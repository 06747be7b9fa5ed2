"""Reach a cluster, and run rounds of work on it."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import reduce

import dask
from distributed import Client, Future, KilledWorker, LocalCluster, get_client

from fastbtl.compute.threads import Value
from fastbtl.errors import DataError
from fastbtl.support.wording import by_interface, option

_FAN_IN = 8  # the results that one task combines
_WORKER_WAIT = 30  # seconds


def local_cluster(**options: object) -> LocalCluster:
    """Start worker processes that listen on loopback only."""
    loopback = "127.0.0.1"
    addresses = {"host": loopback, "dashboard_address": None, "worker_dashboard_address": None}
    scheduler = {"dashboard_address": f"{loopback}:0"}
    return LocalCluster(
        threads_per_worker=1, silence_logs=logging.ERROR, scheduler_kwargs=scheduler, **addresses, **options
    )


@contextmanager
def connect(target: Client | str | None) -> Iterator[Client]:
    """Give a client for an address, for "local", or for None the current one. What is opened here is closed again."""
    if target is None:
        try:
            target = get_client()
        except ValueError:
            target = "local"
    if not isinstance(target, str):
        with _watched(target):
            yield target
        return
    with ExitStack() as opened:
        address = opened.enter_context(local_cluster()) if target == "local" else target
        try:
            client = opened.enter_context(Client(address, set_as_default=False))
        except (OSError, ValueError) as error:
            raise DataError(f"cannot reach a scheduler at {target}: {error}") from None
        with _watched(client):
            yield client


@contextmanager
def _watched(client: Client) -> Iterator[None]:
    """Turn a wait that would never end, and a worker that keeps dying, into messages."""
    try:
        client.wait_for_workers(1, timeout=_WORKER_WAIT)
    except TimeoutError:
        message = f"the scheduler has had no workers for {_WORKER_WAIT} s; start some with `dask worker`"
        raise DataError(message) from None
    try:
        yield
    except KilledWorker:
        raise MemoryError("workers keep dying, most likely for lack of memory; give each more, or add some") from None


def _unwrap(boxed: "_Box") -> object:
    return boxed.value


class _Box:
    """Keeps Dask from searching a value for tasks."""

    def __init__(self, value: object) -> None:
        self.value = value


def _fold(combine: Callable[[Value, Value], Value], *parts: Value) -> Value:
    return reduce(combine, parts)


class Rounds:
    """Maps over partitions and reduces to the driver, counting each time that the driver waits."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self.count = 0

    def share(self, value: object) -> Future:
        """Send a value to the workers as a task, which can be run again; scattered data would die with its worker."""
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            return self.client.submit(_unwrap, _Box(value), pure=False)

    def map(
        self, function: Callable[..., object], *partitions: Sequence[object], shared: Sequence[object] = ()
    ) -> list[Future]:
        """Run `function(*partition, *shared)` for each partition, and leave the results on the workers."""
        futures = [value if isinstance(value, Future) else self.share(value) for value in shared]
        repeated = [[future] * len(partitions[0]) for future in futures]
        return self.client.map(function, *partitions, *repeated, pure=False)

    def reduce(self, combine: Callable[[Value, Value], Value], parts: list[Future]) -> Value:
        """Combine the parts and fetch the result, in a fixed order so that sums do not depend on who ran what."""
        while len(parts) > 1:
            groups = (parts[first : first + _FAN_IN] for first in range(0, len(parts), _FAN_IN))
            parts = [self.client.submit(_fold, combine, *group, pure=False) for group in groups]
        self.count += 1
        return parts[0].result()


def refusal(what: str) -> DataError:
    """Make the error for something that only a local fit can do."""
    remedy = by_interface("use fastbtl.fit", f"leave out {option('scheduler')}")
    return DataError(f"{what} is not supported on a cluster; {remedy}")
