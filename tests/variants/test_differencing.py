"""No two analyses that are shown give away a few events between them."""

import numpy as np
import pandas as pd
import pytest

from multimorbid.release.tables import disclose
from multimorbid.release.variants import Analysis, compared, paired
from multimorbid.settings.disclosure import DisclosureSettings


def analysis(name, events, of_child, windows=None, axis=None):
    """An edge with these `events` over all time, and those of `windows` by the years at which each begins."""
    starts = list(windows or ())
    limits = {"since": [np.nan, *starts], "until": [np.nan, *starts[1:], *[np.nan] * bool(starts)]}
    rows = pd.DataFrame(limits | {"events": [events, *(windows or {}).values()]}, dtype=float)
    rows = rows.assign(parent="a", child="b", transition="onset", method="network", hazard_ratio=2.0, low=1.5, high=2.7)
    totals = {"network": pd.Series({("b", "onset"): of_child})}
    return Analysis(name, "", frozenset([axis] if axis else []), paired(rows, rows, totals))


def blanks(*variants, small_count=10):
    main = analysis("main", 200, 900, {0: 60, 1: 140})
    table, notes = compared(main, variants, small_count)
    shown = disclose(table, DisclosureSettings(small_count=small_count))
    is_blank = shown[["hazard_ratio", "low", "high", "events"]].isna()
    assert (is_blank.all(axis=1) == is_blank.any(axis=1)).all()
    assert bool(notes) == is_blank.any(axis=None)
    assert table.exact_rows["hazard_ratio"].notna().all()
    return [(row.variant, "all" if np.isnan(row.since) else row.since) for row in shown[is_blank["low"]].itertuples()]


@pytest.mark.parametrize(("fewer", "is_blank"), [(0, False), (1, True), (10, True), (11, False)])
def test_few_events_fewer_on_either_side(fewer, is_blank):
    expected = [("x", "all")] * is_blank
    assert blanks(analysis("x", 200 - fewer, 800, axis="age")) == expected
    assert blanks(analysis("x", 150, 850 - fewer, axis="age")) == expected
    assert blanks(analysis("x", 200 - fewer, 800, axis="age"), small_count=0) == []


def test_variants_are_compared_with_each_other():
    assert blanks(analysis("x", 150, 700, axis="age"), analysis("y", 147, 600, axis="washout")) == [("y", "all")]


@pytest.mark.parametrize(("left", "is_blank"), [(0, False), (4, True), (11, False)])
def test_subgroups_leave_no_small_remainder(left, is_blank):
    north, south = analysis("north", 120, 500, axis="region"), analysis("south", 80 - left, 300, axis="region")
    assert blanks(north, south) == [("south", "all")] * is_blank


def test_other_windows_give_away_no_few_events_between_two_ends():
    assert blanks(analysis("x", 200, 900, {0: 64, 1.2: 100, 5: 36})) == [("x", 0), ("x", 1.2)]
    assert blanks(analysis("x", 200, 900, {0: 80, 2: 84, 5: 36})) == []
    assert blanks(analysis("lagged", 136, 900)) == [("lagged", "all")]
