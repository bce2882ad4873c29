"""What each measurement is, and which of its rows count. That depends on all the rows, so it precedes any shard."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from enum import IntEnum

import numpy as np
import pyarrow as pa

from multimorbid.cohort.levels import MOST_LEVELS, folded
from multimorbid.cohort.measurements import plausible
from multimorbid.cohort.measurements.catalogue import BINS, FEW_VALUES, Catalogue, Kind
from multimorbid.errors import InputError
from multimorbid.settings.base import option
from multimorbid.settings.cohort import CohortSettings
from multimorbid.settings.measurements import by_name, range_in
from multimorbid.tables import MISSING

_RESERVED = ("age", "entry_age", "year", "sex")
_NO_UNIT = "none"
_ALIKE = 1.3  # Two bins of the histogram. Pounds, inches and molar units differ from the rest by more than 2.


class Outcome(IntEnum):
    """What becomes of a row. The first that applies decides."""

    NO_PERSON = 0
    LEFT_OUT = 1
    NO_NAME = 2
    BLANK = 3
    FREE_TEXT = 4
    NOT_A_NUMBER = 5
    OTHER_UNIT = 6
    IMPOSSIBLE = 7
    NO_TIME = 8
    IMPOSSIBLE_TIME = 9
    CONTRADICTED = 10
    KEPT = 11


@dataclass(frozen=True)
class Source:
    """How the rows of one `Kind` are read."""

    kind: int
    unit: str = ""
    outcome: Outcome = Outcome.KEPT
    level_of: dict[float, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Measure:
    name: str
    sources: list[Source]
    levels: list[str] | None = None
    has_mean: bool = False
    bounds: tuple[float, float] = plausible.ANYTHING
    placeholders: list[float] = field(default_factory=list)
    years: float = np.inf
    """How long a value holds."""
    is_covariate: bool = False

    @property
    def is_used(self) -> bool:
        return any(source.outcome == Outcome.KEPT for source in self.sources)


def plan_of(
    catalogue: Catalogue, covariates: Mapping[str, list[str] | None], changing: list[str], settings: CohortSettings
) -> list[Measure]:
    """`changing` names the covariates whose later values are among the rows."""
    groups: defaultdict[str, list[Kind]] = defaultdict(list)
    for kind in catalogue.kinds.values():
        groups[_plain(kind.label.name or "")].append(kind)
    named = {_commonest((kind.label.name or "", kind.rows) for kind in kinds): kinds for kinds in groups.values()}
    named = {
        name + "_given" * (name.lower() in _RESERVED and name not in changing): kinds for name, kinds in named.items()
    }
    years, ranges, units = (_chosen(settings, each, named) for each in ("valid_for", "valid_range", "units"))
    measures = []
    for name, kinds in sorted(named.items()):
        is_covariate = name in changing
        if not is_covariate and _plain(name) in map(_plain, covariates):
            raise InputError(f"{name} is both a measurement and a column of the people. Rename or remove one.")
        if is_covariate and (name not in covariates or name in _RESERVED):
            continue
        is_number = covariates[name] is None if is_covariate else _is_number(kinds)
        if not name:
            measure = Measure(name, [Source(kind.number, outcome=Outcome.NO_NAME) for kind in kinds])
        elif is_number:
            measure = _number(name, kinds, units.get(name), ranges.get(name), is_covariate)
        elif name in units or name in ranges:
            raise InputError(f"{name} holds words, so it takes neither --units nor --valid-range.")
        else:
            measure = _category(name, kinds, covariates.get(name) or [])
        lasts = years.get(name, np.inf if is_covariate else years.get("", np.inf))
        measures.append(replace(measure, years=float(lasts), is_covariate=is_covariate))
    return measures


def _chosen(settings: CohortSettings, setting: str, names: Iterable[str]) -> dict[str, str]:
    """A setting's value for each measurement that it names, and under "" its value for all."""
    spelt = {_plain(name): name for name in names} | {"": ""}
    given = by_name(getattr(settings, setting))
    for name in given:
        if _plain(name) not in spelt:
            nearest = ", ".join(get_close_matches(name, list(filter(None, spelt.values())), n=10, cutoff=0))
            raise InputError(f"{option(setting)} names {name!r}, which is no measurement. There are: {nearest}.")
    return {spelt[_plain(name)]: value for name, value in given.items()}


def _plain(name: str) -> str:
    return unicodedata.normalize("NFKD", name).casefold()


def _commonest(counts: Iterable[tuple[str, int]]) -> str:
    totals: Counter[str] = Counter()
    for text, count in counts:
        totals[text] += count
    return max(totals, key=lambda text: (totals[text], text))


def _different_numbers(kinds: list[Kind]) -> int:
    return len({number for kind in kinds for number in kind.few})


def _is_number(kinds: list[Kind]) -> bool:
    numbers = sum(kind.rows for kind in kinds if kind.label.is_number)
    words = sum(count for kind in kinds for word, count in kind.words.items() if word.lower() not in MISSING)
    return _different_numbers(kinds) > FEW_VALUES or (numbers > 0 and numbers >= words)


def _number(name: str, kinds: list[Kind], units: str | None, bounds: str | None, is_covariate: bool) -> Measure:
    by_unit: defaultdict[str, list[Kind]] = defaultdict(list)
    for kind in kinds:
        by_unit[_unit_key(kind.label.unit)].append(kind)
    spelling = {unit: _commonest((kind.label.unit or "", kind.rows) for kind in by_unit[unit]) for unit in by_unit}
    histograms = {unit: np.sum([kind.histogram for kind in by_unit[unit]], axis=0) for unit in by_unit}
    kept = _commonest_units(histograms) if units is None else set(map(_unit_key, units.split("|")))
    if kept - by_unit.keys():
        found = ", ".join(sorted(each or _NO_UNIT for each in spelling.values()))
        raise InputError(f"--units gives {name} as {units}, and its units are: {found}.")

    def outcome(kind: Kind, unit: str) -> Outcome:
        return (
            Outcome.NOT_A_NUMBER if not kind.label.is_number else Outcome.KEPT if unit in kept else Outcome.OTHER_UNIT
        )

    sources = [Source(kind.number, spelling[unit], outcome(kind, unit)) for unit in by_unit for kind in by_unit[unit]]
    has_mean = _different_numbers([kind for unit in kept for kind in by_unit[unit]]) > FEW_VALUES
    if bounds or is_covariate:  # A covariate is taken as it stands, whether or not it changes.
        return Measure(name, sources, None, has_mean, range_in(bounds) if bounds else plausible.ANYTHING)
    histogram = sum((histograms[unit] for unit in kept), np.zeros(len(BINS), np.int64))
    return Measure(
        name, sources, None, has_mean, plausible.usual_range(name, histogram), plausible.placeholders(histogram)
    )


def _unit_key(unit: str | None) -> str:
    """The same for mmHg, mm Hg and mm[Hg], or kg/m2 and kg/m². It is empty for no unit."""
    return "" if _plain(unit or "") in (*MISSING, _NO_UNIT) else re.sub(r"[^\w/%]", "", _plain(unit or ""))


def _commonest_units(histograms: dict[str, np.ndarray]) -> set[str]:
    """Values with no unit join those of the commonest unit, if they are of the same size."""
    counts = {unit: int(histogram.sum()) for unit, histogram in histograms.items()}
    if counts.get("") and (stated := [(unit, count) for unit, count in counts.items() if unit and count]):
        unit = _commonest(stated)
        if 1 / _ALIKE < plausible.median(histograms[unit]) / plausible.median(histograms[""]) < _ALIKE:
            return {"", unit}
    return {_commonest(counts.items())}


def _category(name: str, kinds: list[Kind], first_levels: list[str]) -> Measure:
    """A covariate keeps the spellings of its `first_levels`."""
    texts = [_texts_of(kind) for kind in kinds]
    counts: Counter[str] = Counter()
    for own in texts:
        for text, count in own.values():
            counts[text] += count
    if len(counts) > MOST_LEVELS or not counts:
        return Measure(name, [Source(kind.number, outcome=Outcome.FREE_TEXT) for kind in kinds])
    spellings = [*sorted(counts, key=lambda text: (counts[text], text)), *first_levels]
    fold: Callable[[str], str] = dict(zip(spellings, folded(pa.array(spellings)).to_pylist(), strict=True)).__getitem__
    levels = sorted({fold(text): text for text in spellings}.values())
    position = {fold(level): position for position, level in enumerate(levels)}
    sources = [
        Source(kind.number, level_of={value: position[fold(text)] for value, (text, _) in own.items()})
        for kind, own in zip(kinds, texts, strict=True)
    ]
    return Measure(name, sources, levels)


def _texts_of(kind: Kind) -> dict[float, tuple[str, int]]:
    """For each value of the rows, its text and count. A level may look like a number, as 0 does beside "1 to 9"."""
    if kind.label.is_number:
        return {number: (f"{number:.12g}", count) for number, count in kind.few.items()}
    return {float(position): pair for position, pair in enumerate(kind.words.items())}
