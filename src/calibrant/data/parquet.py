"""Read and write Parquet in bounded memory."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import arro3.io
import polars as pl
from polars.io.plugins import register_io_source


def read_parquet(path: Path, rows: int) -> Iterator[pl.DataFrame]:
    # Polars holds a whole row group in memory, which may be the whole file. arro3 reads a page at a time.
    scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    empty = scan.head(0).collect()
    yield empty
    if "Int128" in str(empty.dtypes):  # a type that only Polars knows
        yield from scan.collect().iter_slices(rows)
        return
    try:
        for batch in arro3.io.read_parquet(path, batch_size=rows):
            yield pl.DataFrame(batch).cast(empty.schema)
    except (GeneratorExit, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # on a damaged file arro3 raises a bare Exception, or a Rust panic
        raise OSError(str(error)) from error


def write_parquet(path: Path, batches: Iterable[pl.DataFrame]) -> None:
    # Polars pulls a sink's batches from its own threads and wraps their exceptions, so they go to disk first.
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        parts = []
        for number, batch in enumerate(batches):
            parts.append(Path(folder, str(number)))
            batch.write_ipc(parts[-1], compression="lz4")
        source = register_io_source(lambda *_: (pl.read_ipc(part.read_bytes()) for part in parts), schema=batch.schema)
        try:
            source.sink_parquet(path, row_group_size=2000)
        except pl.exceptions.ComputeError as error:  # how Polars reports a full disk
            raise OSError(str(error)) from error
