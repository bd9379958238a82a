"""Read and write Parquet in bounded memory."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl
from polars.io.plugins import register_io_source

_WINDOW = 10_000  # rows decoded at a time


def read_parquet(path: Path, rows: int) -> Iterator[pl.DataFrame]:
    # Slices, since Polars' own batches are read ahead without a bound.
    scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    height = scan.select(pl.len()).collect().item()
    window = rows * max(1, _WINDOW // rows)
    if not height:
        yield scan.collect()
    for start in range(0, height, window):
        yield from scan.slice(start, min(window, height - start)).collect().iter_slices(rows)


def write_parquet(path: Path, batches: Iterable[pl.DataFrame]) -> None:
    # Polars pulls a sink's batches from its own threads and wraps their exceptions, so they go to disk first.
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        parts = []
        for number, batch in enumerate(batches):
            parts.append(Path(folder, str(number)))
            batch.write_ipc(parts[-1], compression="lz4")
        source = register_io_source(
            lambda *_: (pl.read_ipc(part.read_bytes()) for part in parts), schema=batch.schema
        )
        source.sink_parquet(path, row_group_size=2000)
