"""What the benchmarks share. Run one from the project's root as `python -m benchmarks.NAME`."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd

DATA = Path(__file__).parents[2] / "shared" / "data"
# A child starts with its parent's peak memory on record, so a small process starts each command.
_LAUNCHER = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def timed(function, repeats=1):
    """The last result and the median of the wall-clock seconds."""
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - began)
    return result, sorted(seconds)[len(seconds) // 2]


def environment_of(checkout):
    """That in which Python imports multimorbid from another checkout, if one is given."""
    return os.environ | ({"PYTHONPATH": str(Path(checkout) / "src")} if checkout else {})


def timed_command(*arguments, checkout=None):
    """Wall-clock seconds and peak resident GiB of one `multimorbid` command, from another `checkout` if given."""
    environment = environment_of(checkout)
    command = [sys.executable, "-m", "multimorbid", *map(str, arguments)]
    seconds, kibibytes = subprocess.check_output([sys.executable, "-c", _LAUNCHER, *command], env=environment).split()
    return float(seconds), int(kibibytes) / 2**20


def run_apart(script, requirements, *arguments):
    """Run a peer that needs an environment of its own, and return what it prints."""
    wanted = [word for requirement in requirements for word in ("--with", requirement)]
    command = [os.environ.get("UV", "uv"), "run", "--quiet", "--no-project", "--isolated", "--python", "3.11", *wanted]
    return subprocess.check_output([*command, "python", str(script), *map(str, arguments)], text=True)


def show(title, rows):
    print(f"\n{title}\n{pd.DataFrame(rows).to_string(index=False, float_format='{:.4g}'.format)}", flush=True)
