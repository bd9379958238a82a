"""Commands in processes of their own, forked from one that has done the slow imports."""

import multiprocessing
import os
import resource
import sys
from pathlib import Path

from calibrant.cli import main

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    ["processes", "models", "calibrant.classifier", "calibrant.study", "calibrant.finetune.pet"]
)


def start(line, most_bytes=None):
    """The process, and the pipe that its messages come through. Past `most_bytes`, a file cannot be written."""
    messages, sending = CONTEXT.Pipe(duplex=False)
    process = CONTEXT.Process(target=_command, args=(line, Path.cwd(), dict(os.environ), most_bytes, sending))
    process.start()
    sending.close()
    return process, messages


def finish(process, messages):
    with messages:
        printed = b"".join(iter(lambda: os.read(messages.fileno(), 4096), b"")).decode()
    process.join()
    return process.exitcode, printed


def _command(line, folder, environment, most_bytes, messages):
    os.chdir(folder)
    os.environ.update(environment)
    sys.stdout = sys.stderr = os.fdopen(messages.fileno(), "w", buffering=1, closefd=False)
    if most_bytes is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))
    main(line.split())
