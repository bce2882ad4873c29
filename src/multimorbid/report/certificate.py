"""What the page and the statement may claim about disclosure control."""

from typing import NamedTuple

import numpy as np

from multimorbid.outputs import first_few
from multimorbid.release.counts import rounded
from multimorbid.study import StudyFolder


class Certificate(NamedTuple):
    claim: str
    """The rule, if the results are known to have passed through it."""
    holds: bool
    warnings: list[str]


def certificate(study: StudyFolder) -> Certificate:
    """It rests on the record that was made with each result. The settings in study.toml are only what was asked for."""
    rule = study.rule
    if not rule.largest_hidden:
        return Certificate(rule.describe(), False, ["Not for export: disclosure control is off."])
    stages = [stage for stage in study.records if study.has(stage) and stage != "report"]
    unsealed = [stage for stage in stages if study.records[stage].rule is None]
    doubtful = [name for stage in stages if stage not in unsealed for name in study.altered(stage)]
    doubtful += [
        f"results/{listed['file']}"
        for listed in study.listing()
        if listed["stage"] in unsealed and not _is_controlled(study, listed["file"], listed["counts"])
    ]
    if doubtful:
        warning = (
            f"Not for export: {first_few(doubtful, 3)} or the record of the rule changed after disclosure control."
            " Run the study again."
        )
        return Certificate("Disclosure control cannot be confirmed.", False, [warning])
    outdated = "Not for export: the network was saved by version 0.1.0, whose coefficients can give back small counts."
    return Certificate(rule.describe(), True, [f"{outdated} Run `progression` again."] * ("progression" in unsealed))


def _is_controlled(study: StudyFolder, name: str, counts: list[str]) -> bool:
    """Version 0.1.0 made no seals, so its counts are read."""
    table = study.table(name) if counts else None
    if table is None:
        return True
    values = table.filter(counts).to_numpy(float)
    return np.array_equal(rounded(values, study.rule.largest_hidden), values, equal_nan=True)
