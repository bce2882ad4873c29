"""The command line. It parses, calls the library and prints; it decides nothing."""

import gc
import logging
import os
import sys
from collections.abc import Sequence

from multimorbid.cli.commands import app
from multimorbid.errors import InputError
from multimorbid.progress import console, log

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


class _ToConsole(logging.Handler):
    """Prints through the console that draws the progress bars, so that neither overwrites the other."""

    def emit(self, record: logging.LogRecord) -> None:
        console.print(record.getMessage())


def main(arguments: Sequence[str] | None = None) -> None:
    if not log.handlers:
        log.addHandler(_ToConsole())
        log.setLevel(logging.INFO)
    try:
        app(arguments)
    except BrokenPipeError:  # As under `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except InputError as error:
        _stop(f"Error: {error}", 2)
    except OSError as error:
        _stop(f"Error: {error}. Earlier results are whole.", 1)
    except MemoryError:
        _stop("Error: out of memory. Lower --memory or --threads. Earlier results are whole.", 1)
    except KeyboardInterrupt:
        _stop("Stopped. Earlier results are whole; the same command resumes.", 130)


def program() -> None:
    """`main` as a whole process. Loading and unloading the libraries is much of a small study's time."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Fits use one, and idle ones spin.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        main()
    finally:
        gc.freeze()


def _stop(message: str, status: int) -> None:
    console.print(message)
    raise SystemExit(status)
