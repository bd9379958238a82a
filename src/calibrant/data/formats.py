"""The table formats, told by a file's extension, and the opening of the ones that are text."""

import gzip
import io
import logging
import math
from functools import cache
from pathlib import Path
from typing import IO, Literal, cast

import charset_normalizer

from calibrant.errors import CalibrantError

_TEXT = {".csv": "csv", ".tsv": "tsv", ".jsonl": "jsonl", ".ndjson": "jsonl"}
WRITTEN = _TEXT | {f"{end}.gz": kind for end, kind in _TEXT.items()} | {".parquet": "parquet", ".xlsx": "excel"}
# Excel gives the extension .txt to its tab-separated exports.
READ = WRITTEN | {".txt": "tsv", ".json": "jsonl"} | dict.fromkeys((".xlsm", ".xls", ".ods"), "excel")

_MAX_CHAOS = 0.2  # charset-normalizer's usual bound on how garbled a right decoding looks
ENCODING_REMEDY = 'Save it as UTF-8 ("CSV UTF-8" in Excel).'


def format_of(path: Path, formats: dict[str, str]) -> str:
    for extension, kind in formats.items():
        if path.name.lower().endswith(extension):
            return kind
    raise CalibrantError(f"{path}: the extension does not name a table format. Use {', '.join(formats)}.")


def open_bytes(path: Path, mode: Literal["rb", "wb"]) -> IO[bytes]:
    if path.suffix.lower() == ".gz":
        return cast(IO[bytes], gzip.open(path, mode, compresslevel=4))
    return path.open(mode)


def open_text(path: Path) -> IO[str]:
    """Open a file in UTF-8, UTF-16 or Windows-1252. Line ends are left as they are."""
    with open_bytes(path, "rb") as file:
        head = bytearray(file.read(1 << 20))
        while head[-1:] >= b"\x80" and (more := file.read(2)):  # do not stop inside a character
            head += more
    # With no threshold, every encoding that decodes is a match: valid UTF-8 wins, however odd its text.
    matches = charset_normalizer.from_bytes(
        head, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=math.inf, preemptive_behaviour=False
    )
    match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if match is None or (match.encoding == "cp1252" and match.chaos > _MAX_CHAOS):
        raise CalibrantError(f"is not text in UTF-8, UTF-16 or Windows-1252. {ENCODING_REMEDY}")
    if match.encoding == "cp1252":
        _say_windows_1252(path)
    encoding = match.encoding.replace("utf_8", "utf_8_sig")
    return io.TextIOWrapper(open_bytes(path, "rb"), encoding, newline="")


@cache  # once, though a file is read several times
def _say_windows_1252(path: Path) -> None:
    logging.getLogger("calibrant").warning(
        "%s is not UTF-8, and is read as Windows-1252 (Western European). Is it in another language? %s",
        path,
        ENCODING_REMEDY,
    )
