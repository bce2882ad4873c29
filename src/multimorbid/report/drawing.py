"""Drawing figures in a second process while this one writes the page. The renderer holds the GIL."""

import os
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, cast

from multimorbid.compute import current
from multimorbid.report import renderer
from multimorbid.report.figure import Figure

# The renderer maps an installed font's file afresh for every letter that it measures. With none in sight it uses its
# own, of the same widths, and draws three times as fast. That font has only Latin, Greek, Cyrillic and common signs.
_NO_FONTS = Path(__file__).with_name("assets") / "no-fonts.conf"
_OTHER_SCRIPT_IN_JSON = re.compile(r"\\u(?!0[0-4]|1e|2[0-2])")


class Drawings:
    def __init__(self, process: "subprocess.Popen[str]", folder: Path) -> None:
        self._process, self._folder = process, folder
        self._waiting: dict[Figure, Path] = {}

    def begin(self, figures: Iterable[Figure]) -> None:
        for figure in figures:
            if not _OTHER_SCRIPT_IN_JSON.search(figure.vega_lite):
                path = self._waiting[figure] = self._folder / f"{figure.name}.json"
                path.write_text(figure.vega_lite, "ascii")
                print(path.name, file=self._process.stdin, flush=True)
        if current().threads == 1:
            self.finish()

    def svg(self, figure: Figure) -> str:
        """Waits for it, and leaves it as the figure's own `svg`."""
        while figure in self._waiting:
            if not cast(IO[str], self._process.stdout).readline():
                raise subprocess.CalledProcessError(self._process.wait(), self._process.args)
            drawn = next(iter(self._waiting))
            vars(drawn)["svg"] = self._waiting.pop(drawn).with_suffix(".svg").read_text("utf-8")
        return figure.svg

    def finish(self) -> None:
        for figure in list(self._waiting):
            self.svg(figure)


@contextmanager
def drawing() -> Iterator[Drawings]:
    command, environment = [sys.executable, "-P", renderer.__file__], os.environ | {"FONTCONFIG_FILE": str(_NO_FONTS)}
    pipe = subprocess.PIPE
    with (
        TemporaryDirectory(dir=current().scratch) as folder,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, cwd=folder, env=environment) as process,
    ):
        try:
            yield (drawings := Drawings(process, Path(folder)))
            drawings.finish()
        finally:
            process.kill()
