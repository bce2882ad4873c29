"""Every number in the findings, looked up again in results/.

Each check matches one kind of sentence, and gives the values that its numbers round from. None may be left over.
"""

import re

import numpy as np
import pandas as pd
import pytest

NUMBER = r"(?<![\w.])-?\d+(?:,\d{3})*(?:\.\d+)?%?"
SEXES = {"women": "F", "men": "M", "woman": "F", "man": "M", None: "all"}
CHECKS = {}


def checks(pattern, rel=0.0):
    return lambda check: CHECKS.setdefault(pattern.replace("#", f"(?:{NUMBER})"), (check, rel))


class Tables:
    def __init__(self, study):
        self.study = study
        conditions = study.table("conditions.csv")
        labels = conditions["label"].replace("", None).fillna(conditions["condition"]).str.lower()
        self.codes = dict(zip(labels, conditions["condition"], strict=True)) | {"death": "death", "dying": "death"}

    def rows(self, name, **wanted):
        rows = self.study.table(f"{name}.csv")
        for column, value in wanted.items():
            rows = rows[rows[column].isna() if value is None else rows[column] == value]
        return rows

    def row(self, name, **wanted):
        (row,) = self.rows(name, **wanted).itertuples()
        return row

    def code(self, label):
        return self.codes[label.lower()]

    def cluster(self, stratum, *labels):
        """The one whose heaviest conditions these are."""
        rows = self.rows("clusters", stratum=stratum).sort_values("weight", ascending=False, kind="stable")
        heaviest = rows.groupby("cluster")["condition"].agg(lambda codes: list(codes)[: len(labels)])
        (cluster,) = (number for number, codes in heaviest.items() if codes == list(map(self.code, labels)))
        return cluster


@checks(r"The cohort has # people and # conditions")
def size(tables):
    return tables.rows("flow")["people"].iloc[-1], len(tables.rows("conditions"))


@checks(r"Women make up #")
def women(tables):
    return [tables.row("characteristics", characteristic="sex", level="F").share]


@checks(r"median (age when first|years) at risk (?:was|were) (?:# to under #|under #|# or more|#)")
def median_band(tables, what):
    bands = tables.rows("characteristics", characteristic=f"{what.capitalize()} at risk")
    bands = bands[bands["level"].astype(str).str.contains(r"\d")]
    everyone = np.repeat(bands["level"].astype(str).to_numpy(), bands["people"].astype(int))
    return map(float, re.findall(NUMBER, everyone[(len(everyone) - 1) // 2]))


@checks(r"The commonest conditions are (.+?) \(#\)[,;] (.+?) \(#\);? and (.+?) \(#\)")
def commonest(tables, *labels):
    rows = tables.rows("conditions").nlargest(3, "people")
    assert rows["condition"].tolist() == list(map(tables.code, labels))
    return rows["share"]


@checks(r"# had (two|four) or more")
def prevalence(tables, many):
    conditions = {"two": "2+", "four": "4+"}[many]
    return [tables.row("multimorbidity", by="everyone", age_from=None, conditions=conditions).prevalence]


@checks(r"At (#), people could expect # more years(?: before #)?, # of them")
def life(tables, age):
    row = tables.row("life_years", by="everyone", age_from=float(age))
    return pd.Series([row.age_from, row.life_expectancy, row.age_to, row.years_several]).dropna()


@checks(r"The commonest sequence of diagnoses was (.+?) \(# people\)")
def sequence(tables, steps):
    row = tables.rows("sequences").nlargest(1, "people").iloc[0]
    assert [value for value in row if value in tables.codes.values()] == list(map(tables.code, steps.split("; then ")))
    return [row["people"]]


@checks(r"# clusters(?: in (women|men))?")
def clusters(tables, sex):
    return [tables.rows("clusters", stratum=SEXES[sex])["cluster"].nunique()]


@checks(r"(?: in (women|men))? shows in # of \w+, and centres on ([^.]+)\.")
def clearest(tables, sex, members):
    cluster = tables.cluster(SEXES[sex], *re.split("; and |; " if ";" in members else ", | and ", members))
    return [tables.row("cluster_summary", stratum=SEXES[sex], cluster=cluster).share]


@checks(r"(?:In (women|men) t|T)he cluster of (.+?) tends to come before that of (.+?): it does in #")
def order(tables, sex, *labels):
    source, target = (tables.cluster(SEXES[sex], label) for label in labels)
    return [tables.row("cluster_links", stratum=SEXES[sex], source=source, target=target).lead]


@checks(r"The network has # links?(?:, and shared liability may explain #)?")
def links(tables):
    shared = len(tables.rows("edges", specific=False))
    return len(tables.rows("edges")), *[shared] * bool(shared)


@checks(
    r"At age #, \w+ with (.+?) (?:die|go on to have (.+?)) at # times the rate of those without \(# to #\)\."
    r"(?: That ratio runs from # at (#) to # at (#)\.)?(?: From (#) years after the first diagnosis, .+? at age #)?"
)
def link(tables, parent, child, young, old, since):
    key = {"parent": tables.code(parent), "child": tables.code(child or "death"), "transition": "onset"}
    edge = tables.row("edges", **key)
    yield from (edge.age, edge.hazard_ratio, edge.low, edge.high)
    by_age = tables.rows("edge_modifiers", modifier="age", **key).astype({"value": float}).set_index("value")
    for age in map(float, filter(None, (young, old))):
        yield from (by_age["hazard_ratio"][age], age)
    if since:
        last = tables.row("edge_timing", until=None, **key)
        yield from (last.since, last.hazard_ratio, last.low, last.high, edge.age)


# The report's equations take longer steps than `risk`, and its intervals come from fewer draws.
@checks(
    r"For a (\w+) of (#) with long-standing (.+?), the chance of (.+?) within (#) years is # \(# to #\), against"
    r" # \(# to #\)",
    rel=0.1,
)
def risk(tables, who, age, have, outcome, years):
    assert float(years) == tables.rows("evaluation")["years"].max()
    yield from (float(age), float(years))
    for conditions in ([tables.code(have)], []):
        risks = tables.study.progression.risk(conditions, {"age": float(age), "sex": SEXES[who]}, float(years))
        yield from risks.set_index("condition").loc[tables.code(outcome), ["ever", "ever_low", "ever_high"]]


@checks(
    r"(#) years ahead, the mean AUC over # outcomes was # \(# to #\), against # for age and sex alone; # is chance\."
    r" Among people of the same age and sex it was #"
)
def auc(tables, years):
    own, simple = (
        tables.row("evaluation_summary", model=model, scope="new", years=float(years))
        for model in ("fctbn", "demographics")
    )
    return own.years, own.conditions, own.auc, own.low, own.high, simple.auc, 0.5, own.auc_within


@checks(r"From the day of a diagnosis(?:, (#) years? ahead,)? the mean AUC was #")
def auc_at_onset(tables, years):
    ahead = float(years or tables.rows("evaluation_summary")["years"].max())
    return *[ahead] * bool(years), tables.row("evaluation_summary", model="fctbn", scope="onset", years=ahead).auc


def poor_groups(tables, name):
    groups = tables.rows(name, model="fctbn").dropna(subset="observed")
    return groups.query("predicted > 1.25 * high or predicted < 0.8 * low"), groups["condition"].nunique()


@checks(r"(Calibration|From the day of a diagnosis it) was poor for # of #")
def poorly_calibrated(tables, which):
    poor, outcomes = poor_groups(tables, "calibration" if which == "Calibration" else "calibration_onset")
    return poor["condition"].nunique(), outcomes


@checks(r"Over # outcomes, no group's predicted risk")
def well_calibrated(tables):
    poor, outcomes = poor_groups(tables, "calibration")
    assert poor.empty
    return [outcomes]


@checks(r"(?:worst for (.+?)|this outcome are poorly calibrated): where # was predicted within # years?, # \(# to #\)")
def worst_group(tables, label):
    poor, _ = poor_groups(tables, "calibration")
    if not label:
        poor = poor[poor["condition"] == tables.code(re.search(r"chance of (.+?) within", tables.finding)[1])]
    worst = poor.loc[(poor["predicted"] - poor["observed"]).abs().idxmax()]
    assert not label or worst["condition"] == tables.code(label)
    return worst[["predicted", "years", "observed", "low", "high"]]


@checks(r"In the (#) years after a diagnosis of (.+?), the risk of (.+?) was # \(# to #\), against #")
def followed(tables, years, after, outcome):
    rows = tables.rows("follow", after=tables.code(after), years=float(years))
    row = rows.loc[(rows["risk"] - rows["comparison_risk"]).idxmax()]
    assert row["outcome"] == tables.code(outcome)
    return row[["years", "risk", "low", "high", "comparison_risk"]]


@checks(r"The hazard ratio of (.+?) → (.+?) is # at age # in the main analysis, and # to # in # variants")
def varied(tables, parent, child):
    key = {"parent": tables.code(parent), "child": tables.code(child)}
    others = tables.rows("variants", method="network", since=None, **key).query("variant != 'main'")["hazard_ratio"]
    edge = tables.row("edges", **key)
    return edge.hazard_ratio, edge.age, others.min(), others.max(), others.count()


@checks(r"In (#) years, # people are expected to be alive, against # now\. Of them .+ changes by # \(# to #\)")
def projected(tables, years):
    alive, several, scaled = (
        tables.row("projection", years=float(years), scenario=scenario, measure=measure)
        for scenario, measure in [("baseline", "alive"), ("baseline", "2+"), ("scaled", "2+")]
    )
    yield from (alive.years, alive.people, alive.people_now, several.people, several.low, several.high)
    yield from (scaled.difference, scaled.difference_low, scaled.difference_high)


def check_findings(page, study, sections):
    tables = Tables(study)
    findings = page.locator(".findings dd").evaluate_all("all => all.map(one => one.firstChild.data)")
    assert len(findings) == sections
    for finding in findings:
        assert re.search(NUMBER, finding)
        tables.finding = left = finding.replace("95% CI ", "")
        for pattern, (check, rel) in CHECKS.items():
            for found in re.finditer(pattern, left):
                for shown, value in zip(re.findall(NUMBER, found[0]), check(tables, *found.groups()), strict=True):
                    digits, scale = shown.rstrip("%").replace(",", ""), 100 if "%" in shown else 1
                    rounding = 0.5001 * 10 ** -len(digits.partition(".")[2])
                    assert float(digits) == pytest.approx(scale * value, abs=rounding, rel=rel), found[0]
            left = re.sub(pattern, "…", left)
        assert not re.search(NUMBER, left), left
