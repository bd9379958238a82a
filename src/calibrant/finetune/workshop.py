"""Where trained weights lie until a classifier is saved, and how a killed run finds its finished ones again."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

from safetensors.torch import save

from calibrant.backends.cache import Cache
from calibrant.errors import CalibrantError
from calibrant.files import Folder, replacing, weights_name
from calibrant.finetune.lessons import Lesson
from calibrant.progress import log, progress

_DAYS_KEPT = 7


class Workshop:
    """With a cache, each finished model is also kept there until `finish`."""

    def __init__(self, cache: Cache | None) -> None:
        self.folder = Folder.temporary()
        self._shelf = cache.training if cache else None
        self._shelved: list[Path] = []
        for path in self._shelf.glob("*") if self._shelf else ():
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > _DAYS_KEPT * 86400:
                    path.unlink()

    def trained(self, lesson: Lesson, what: str) -> Path:
        """The file of the lesson's weights, named after its content."""
        path = self.folder.path / "new"
        kept = self._shelf / lesson.key if self._shelf else None
        with replacing(path) as temporary:
            if resumed := kept and kept.exists():
                log.info("%s was finished by an earlier run.", what)
                shutil.copyfile(str(kept), temporary)
            else:
                with progress(f"Training {what.lower()}", lesson.steps) as advance:
                    temporary.write_bytes(save(lesson.learn(advance)))  # save_file hides a full disk in its own error
        if kept:
            self._shelved.append(kept)
        if kept and not resumed:
            with suppress(CalibrantError), replacing(kept) as temporary:  # a full cache only costs the resuming
                shutil.copyfile(path, temporary)
        return path.replace(self.folder.path / weights_name(path))

    def finish(self, needed: list[str]) -> None:
        for path in self._shelved + [path for path in self.folder.path.iterdir() if path.name not in needed]:
            path.unlink(missing_ok=True)
