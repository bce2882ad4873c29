"""The manual's code runs, its links lead somewhere, and its lists of settings and constants are today's."""

import re
import shlex
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pytest

from multimorbid.cli import main
from scripts.settings_reference import reference

ROOT = Path(__file__).parents[1]
PAGES = sorted([ROOT / "README.md", *(ROOT / "docs").rglob("*.md")])
# A `console` block is run; an `sh` block needs the reader's own data or machine.
RUNNABLE = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if RUNNABLE.search(page.read_text())], ids=lambda p: p.stem)
def test_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in RUNNABLE.findall(page.read_text()):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        else:
            for command in re.findall(r"^\$ multimorbid (.*)$", code, re.MULTILINE):
                main(shlex.split(command, comments=True))
    assert names or any(tmp_path.iterdir())


def test_links_lead_to_files():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())]
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def test_the_settings_reference_is_current():
    assert (ROOT / "docs/settings.md").read_text() == reference(), "Run `python -m scripts.settings_reference`."


def test_the_listed_constants_have_those_values():
    rows = [line for line in (ROOT / "docs/constants.md").read_text().splitlines() if line.endswith("` |")]
    assert rows
    for row in rows:
        *_, values, name = row.strip("| `").split(" | ")
        listed = [float(value.replace(",", "")) for value in values.split(";")]
        assert np.ravel(resolve_name(f"multimorbid.{name.lstrip('`')}")) == pytest.approx(listed, rel=2e-4), row
