"""Write a file whole or not at all, and never over an input."""

import hashlib
import os
import re
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from calibrant.errors import CalibrantError

_SHEET = re.compile(r"(.+\.(?:xls[xm]?|ods))#(.+)", re.IGNORECASE)


@dataclass
class Folder:
    path: Path

    @classmethod
    def temporary(cls) -> "Folder":
        """A new folder that is deleted when nothing refers to it any more."""
        folder = cls(Path(tempfile.mkdtemp(prefix="calibrant-")))
        weakref.finalize(folder, shutil.rmtree, folder.path, ignore_errors=True)
        return folder

    @classmethod
    def holding(cls, files: Mapping[str, bytes]) -> "Folder":
        folder = cls.temporary()
        for name, content in files.items():
            with replacing(folder.path / name) as temporary:
                temporary.write_bytes(content)
        return folder

    def contents(self, names: Iterable[str]) -> dict[str, bytes]:
        return {name: (self.path / name).read_bytes() for name in names}


def weights_name(path: Path) -> str:
    """Weights are named after their content."""
    with path.open("rb") as file:
        return f"weights-{hashlib.file_digest(file, 'sha256').hexdigest()[:16]}.safetensors"


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Give a temporary path to write, and move it to `path` if the block succeeds.

    The temporary path has the same name as `path`, for writers that go by the extension.
    """
    target = Path(path).resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".calibrant-", dir=target.parent) as scratch:
            temporary = Path(scratch, target.name)
            yield temporary
            temporary.replace(target)
    except OSError as error:
        raise CalibrantError(
            f"{path}: cannot be written ({error.strerror or error}). Free some space, or choose another path."
        ) from error


def with_sheet(path: str | Path) -> tuple[Path, str | None]:
    """The file and the sheet that `book.xlsx#Sheet` names. Any other path is a file alone."""
    found = _SHEET.fullmatch(str(path))
    return (Path(found[1]), found[2]) if found and not os.path.exists(path) else (Path(path), None)  # noqa: PTH110


def refuse_overwrite(output: str | Path, *inputs: str | Path | None) -> None:
    """Refuse an output path that is one of the inputs or cannot be written, before any work is done."""
    # Unlike Path.exists, os.path.exists does not raise on a folder that may not be entered.
    exists = os.path.exists
    for source, _ in map(with_sheet, filter(None, inputs)):
        if exists(source) and exists(output) and Path(output).samefile(source):
            raise CalibrantError(f"{output}: would overwrite the input {source}. Choose another output path.")
    target = Path(os.path.realpath(output))
    if exists(target) and not os.access(target, os.W_OK):
        raise CalibrantError(f"{output}: is read-only. Change its permissions, or choose another output path.")
    folder = next(filter(exists, target.parents), target)
    if not folder.is_dir() or not os.access(folder, os.W_OK | os.X_OK):
        raise CalibrantError(
            f"{output}: cannot be written, as {folder} is not a writable folder. Choose another output path."
        )
