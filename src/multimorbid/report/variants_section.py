"""The section and methods of the sensitivity analyses."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pandas as pd

from multimorbid.report import words
from multimorbid.report.edges import KEYS, arrow, at_age, quoted_edges, ranked_edges
from multimorbid.report.layout import Listing, Part, Section
from multimorbid.report.results import Results
from multimorbid.settings.study import VARIANTS
from multimorbid.settings.variants import MAIN

if TYPE_CHECKING:
    from multimorbid.report.methods import Methods

ANCHOR, TITLE = "sensitivity", "Whether the links hold"
_METHODS = {"network": "The network's hazard ratios", "matched": "Adjusted hazard ratios after a diagnosis"}
_MOST_ROWS = 12
_VARIANTS_A_TABLE = 4


def section(results: Results) -> Section:
    lead = "Each variant repeats the main analysis with some choices changed, to show whether a result depends on them."
    if len(results["edges"]) and results["edges"]["age"].notna().any():
        lead += (
            " The network's ratios vary with age, and each is given at the mean age of its own analysis's events. So a"
            " variant of older people may differ for that reason alone."
        )
    overall = _overall(results)
    notes = [*_changes(results), *results.study.notes(VARIANTS)]
    parts = [Part([], listing=listing) for listing in _listings(results, overall)]
    return Section(ANCHOR, TITLE, _finding(results, overall), lead, notes, parts)


def variant_methods(written: "Methods", results: Results, _: object) -> None:
    if changes := _changes(results):
        written.add("Hazard ratios were estimated again in these sensitivity analyses.", *changes)


def _changes(results: Results) -> list[str]:
    if (rows := results["variants"]).empty:
        return []
    variants = rows[rows["variant"] != MAIN].drop_duplicates("variant")
    return [f"The variant “{row.variant}” used the settings “{row.changes}”." for row in variants.itertuples()]


def _overall(results: Results) -> pd.DataFrame:
    """The ratios over all time, with the links of the findings first, and then the network's clearest."""
    if (rows := results["variants"]).empty:
        return rows
    rows = rows[rows["since"].isna() & rows["hazard_ratio"].notna()]
    edges = [quoted_edges(results), ranked_edges(results)] if len(results["edges"]) else []
    return pd.concat([*edges, rows]).reindex(columns=[*KEYS, "age"]).drop_duplicates(KEYS).merge(rows)


def _finding(results: Results, overall: pd.DataFrame) -> str:
    for _, rows in overall.groupby([*KEYS, "method"], sort=False) if len(overall) else ():
        is_main = rows["variant"] == MAIN
        if is_main.any() and len(ratios := rows["hazard_ratio"][~is_main]):
            main = next(rows[is_main].itertuples())
            span = " to ".join(dict.fromkeys(map(words.ratio, (ratios.min(), ratios.max()))))
            return (
                f"The hazard ratio of {arrow(results, main)} is {words.ratio(main.hazard_ratio)}"
                f"{at_age(main) if main.method == 'network' else ''} in the main analysis, and {span}"
                f" in {words.counted(len(ratios), 'variant')}."
            )
    return "No variant has a ratio that can be shown beside the main one."


def _listings(results: Results, overall: pd.DataFrame) -> Iterator[Listing]:
    for method, rows in overall.groupby("method", sort=False) if len(overall) else ():
        rows = rows.assign(
            Link=[arrow(results, row) for row in rows.itertuples()],
            cell=[words.interval(row.hazard_ratio, row.low, row.high, "") for row in rows.itertuples()],
        )
        variants = [name for name in rows["variant"].unique() if name != MAIN]
        links = rows["Link"][rows["variant"] != MAIN].unique()
        table = rows.pivot(index="Link", columns="variant", values="cell").reindex(links[:_MOST_ROWS])
        caption = "With 95% CIs. A dash is hidden, or was not estimated."
        if len(links) > _MOST_ROWS:
            caption += f" These are {_MOST_ROWS} of the {len(links):,} in results/variants.csv."
        for start in range(0, len(variants), _VARIANTS_A_TABLE):
            names = [MAIN, *variants[start : start + _VARIANTS_A_TABLE]]
            shown = table.reindex(columns=names).astype("str").fillna("–").reset_index(names=" ")
            yield Listing(f"{_METHODS[str(method)]}, by variant", caption, shown, names)
