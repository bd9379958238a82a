"""The demo's data: support tickets of an imaginary shop. A language model wrote the tickets and their labels."""

from importlib.resources import files
from pathlib import Path

from calibrant.errors import CalibrantError
from calibrant.files import replacing


def copy_example(folder: Path) -> tuple[Path, Path]:
    """Put the training and the test file into a folder, without replacing anything that the user has there."""
    train, test = folder / "tickets-train.csv", folder / "tickets-test.csv"
    for path in (train, test):
        content = files(__name__).joinpath(path.name).read_bytes()
        if path.exists() and (path.is_dir() or path.read_bytes() != content):
            raise CalibrantError(f"{path}: exists and is not the demo's own. Choose another folder with --out.")
        with replacing(path) as temporary:
            temporary.write_bytes(content)
    return train, test
