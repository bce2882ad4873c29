"""The command line. It parses, calls the library and prints; it decides nothing."""

import ctypes
import gc
import logging
import os
import platform
import sys
from collections.abc import Sequence

from multimorbid.cli.commands import app
from multimorbid.errors import InputError
from multimorbid.progress import console, log

_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_TRIM_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -4, -8
_KEEP_FREED_MEMORY = {_TRIM_THRESHOLD: 2**29, _MMAP_MAX: 0, _ARENA_MAX: max((os.cpu_count() or 1) // 4, 1)}
"""For glibc's `mallopt`. It would hand each large array back to the system, and fresh pages cost a tenth of a run."""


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
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        for parameter, size in _KEEP_FREED_MEMORY.items():
            ctypes.CDLL(None).mallopt(parameter, size)
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        main()
    finally:
        gc.freeze()


def _stop(message: str, status: int) -> None:
    console.print(message)
    raise SystemExit(status)
