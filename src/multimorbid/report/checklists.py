"""Where the report answers each item of the reporting guidelines, and what is left to the author."""

import csv
from pathlib import Path
from typing import NamedTuple

_SOURCES = {
    "RECORD": "The items that RECORD adds to STROBE, for routinely collected data (Benchimol et al., PLoS Medicine,"
    " 2015). STROBE's own items apply too.",
    "TRIPOD+AI": "For prediction models (Collins et al., BMJ, 2024).",
}


class Item(NamedTuple):
    number: str
    topic: str
    where: list[str]
    """Anchors in the page."""
    left: str


class Checklist(NamedTuple):
    guideline: str
    about: str
    items: list[Item]


def checklists(anchors: set[str], predicts: bool) -> list[Checklist]:
    """An item whose figures are not among the page's `anchors` is left wholly to the author."""
    made = {guideline: Checklist(guideline, about, []) for guideline, about in _SOURCES.items()}
    with Path(__file__).with_name("checklists.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            where = [anchor for anchor in row["where"].split() if anchor in anchors]
            left = "All of it." if row["where"] and not where else row["left"]
            made[row["guideline"]].items.append(Item(row["item"], row["topic"], where, left))
    return list(made.values()) if predicts else [made["RECORD"]]
