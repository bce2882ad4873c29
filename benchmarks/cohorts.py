"""Large simulated extracts, written once and reused."""

import os
import shutil
import tempfile
from pathlib import Path

from multimorbid.settings.simulation import SimulationSettings
from multimorbid.stages.simulate import simulate

WORK = Path(os.environ.get("BENCHMARK_FOLDER", tempfile.gettempdir())) / "multimorbid-benchmarks"
REALISTIC = {"kind": "realistic", "conditions": 142}


def extract(people, **shape):
    """A folder with events.csv and people.csv."""
    folder = WORK / "-".join([str(people), *(f"{name}{value}" for name, value in shape.items())])
    if not folder.exists():
        partial = folder.with_name(folder.name + ".partial")
        shutil.rmtree(partial, ignore_errors=True)
        simulate(partial, SimulationSettings(people=people, **shape))
        partial.rename(folder)
    return folder
