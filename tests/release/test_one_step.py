"""Disclosure control is one step, above the estimators. The import contracts keep them from calling it."""

import re
from pathlib import Path

import multimorbid

SOURCE = Path(multimorbid.__file__).parent
MAY_KNOW = {"release", "study", "stages", "report", "cli", "settings", "cohort"}
# Whether enough people have a condition, its onset or its transition for it to be modelled.
CHOOSES_CONDITIONS = r"\b(?:onsets\[level\]|people\[by_node\]) > \w+\.small_count"


def test_no_estimator_knows_the_rule_but_to_choose_its_conditions():
    paths = [path for path in SOURCE.rglob("*.py") if path.relative_to(SOURCE).parts[0] not in MAY_KNOW]
    assert {"progression", "clusters", "evaluation", "inference"} <= {path.parent.name for path in paths}
    texts = {path: re.sub(CHOOSES_CONDITIONS, "", path.read_text("utf-8")) for path in paths}
    assert not [path for path, text in texts.items() if re.search("small_count|largest_hidden|ROUND_TO", text)]
