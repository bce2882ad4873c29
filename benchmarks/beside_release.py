"""`progression` beside that of an earlier commit, on a national cohort.

python -m benchmarks.beside_release CHECKOUT [PEOPLE] [KIND]
"""

import shutil
import sys

from benchmarks.cohorts import WORK, extract
from benchmarks.harness import show, timed_command


def main(checkout, people=2_200_000, kind="clusters"):
    shape, rows = {} if kind == "clusters" else {"kind": kind, "conditions": 142}, []
    for name, source in {"earlier": checkout, "now": None}.items():
        for size in (2_000, int(people)):  # The first compiles the kernels, which is not what is measured.
            study = WORK / f"{name}-{kind}-{size}"
            shutil.rmtree(study, ignore_errors=True)
            reading = timed_command("cohort", extract(size, **shape), "--out", study, checkout=source)
            seconds, peak = timed_command("progression", study, checkout=source)
        rows.append({"commit": name, "seconds": seconds, "GiB": peak, "cohort s": reading[0], "cohort GiB": reading[1]})
    show(f"progression on {int(people):,} people ({kind})", rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
