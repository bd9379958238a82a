"""Spreading shards of work over the workers of a Ray cluster. They run the same code as one process does."""

import logging
import os
import pickle
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from calibrant.errors import CalibrantError, LocatedError, extra
from calibrant.progress import console, log

Shard = TypeVar("Shard")
Result = TypeVar("Result")

_MOST_ROWS = 128  # of a shard: enough to fill batches and share their shots
_FEWEST_ROWS = 16
_MOST_CORES_EACH = 4


def shard_slices(rows: int, following: int = 0) -> Iterator[slice]:
    """Shards of so many rows. They get smaller towards the end of the job, so that all workers finish together."""
    start = 0
    while start < rows or not start:
        size = min(max((rows - start + following) // 5, _FEWEST_ROWS), _MOST_ROWS)
        yield slice(start, start + size)
        start += size


@dataclass(frozen=True)
class Cluster:
    address: str  # or "local", which starts a cluster on this machine for the one job
    workers: int | None = None

    def map(self, work: Callable[[Any, Shard], Result], subject: Any, shards: Iterable[Shard]) -> Iterator[Result]:
        """`work(subject, shard)` for each shard, in order.

        A worker unpickles the subject once, and so loads the model of its `backend` once. What the workers' backends
        remark on is added to that one's remarks.
        """
        with self.connected() as ray:
            import pyarrow

            # Shards wait in Ray's object store, which spills to disk.
            stored = [ray.put(pyarrow.table({"shard": [pickle.dumps(shard)]})) for shard in shards]
            count, resources = self.plan([node["Resources"] for node in ray.nodes() if node["Alive"]])
            log.info("%d shard(s) go to %d worker(s).", len(stored), min(count, len(stored)))
            pool = ray.data.ActorPoolStrategy(size=min(count, len(stored)), max_tasks_in_flight_per_actor=2)
            results = ray.data.from_arrow_refs(stored).map_batches(
                _Worker,
                fn_constructor_args=[[ray.put(pickle.dumps((work, subject)))], resources["num_cpus"]],
                batch_size=None,
                batch_format="pyarrow",
                compute=pool,
                **resources,
            )
            try:
                for row in results.iter_rows():
                    result, more = pickle.loads(row["result"])
                    if isinstance(result, CalibrantError):
                        raise result
                    subject.backend.remarks.update(more)
                    yield result
            except ray.exceptions.RayError as error:
                raise LocatedError(
                    f"The Ray cluster could not finish ({str(error).strip().splitlines()[-1]}). Check that every "
                    "machine has this version of Calibrant and memory for its workers, or lower --workers."
                ) from error

    def plan(self, nodes: list[dict[str, float]]) -> tuple[int, dict[str, float]]:
        """How many workers there are, and what each one takes: a GPU if there are any, or else a few cores."""
        if gpus := int(sum(node.get("GPU", 0) for node in nodes)):
            return min(self.workers or gpus, gpus), {"num_gpus": 1, "num_cpus": 1}
        cores = [int(node["CPU"]) for node in nodes if node.get("CPU", 0) >= 1]
        if not cores:
            raise LocatedError(f"The Ray cluster {self.address} has no free machine. Start its workers first.")
        each = sum(cores) // self.workers if self.workers else min(sum(cores) // 2, _MOST_CORES_EACH)
        each = max(min(each, *cores), 1)
        return min(sum(own // each for own in cores), self.workers or sum(cores)), {"num_cpus": each}

    @contextmanager
    def connected(self) -> Iterator[Any]:
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")  # Ray Data's own actors draw a false alarm
        if self.address == "local":  # despite its name, this keeps a cluster on the loopback address everywhere
            os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        ray = extra("ray", "--ray", "'ray[data]'")
        extra("ray.data", "--ray", "'ray[data]'")
        is_ours = not ray.is_initialized()
        if is_ours:
            try:
                ray.init(self.address, include_dashboard=False, log_to_driver=False, logging_level=logging.ERROR)
            except (OSError, ValueError, RuntimeError) as error:
                raise LocatedError(
                    f"The Ray cluster {self.address!r} cannot be reached ({str(error).splitlines()[0]}). "
                    "Give `local`, `auto` or the HOST:PORT that `ray start --head` printed."
                ) from error
        context = ray.data.DataContext.get_current()
        context.execution_options.preserve_order = True
        context.enable_progress_bars = context.print_on_execution_start = False
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        try:
            yield ray
        finally:
            if is_ours:
                ray.shutdown()


class _Worker:
    def __init__(self, stored: list[Any], cores: int) -> None:
        os.environ["OMP_NUM_THREADS"] = str(cores)  # torch is imported only with the job
        console.quiet = True
        self.stored = stored

    @cached_property
    def job(self) -> Any:
        import ray

        return pickle.loads(ray.get(self.stored[0]))

    def __call__(self, batch: Any) -> dict[str, list[bytes]]:
        return {"result": [pickle.dumps(self._done(pickle.loads(shard))) for shard in batch["shard"].to_pylist()]}

    def _done(self, shard: Any) -> tuple[Any, Counter[str]]:
        """A user's mistake is a result, since Ray would wrap it in tracebacks."""
        try:
            work, subject = self.job
            subject.backend.remarks.clear()
            return work(subject, shard), subject.backend.remarks
        except CalibrantError as error:
            return error, Counter()
