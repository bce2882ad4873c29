"""Ratios pooled over imputations. Each imputation is released by itself, so a pooled row rests on few in none."""

from dataclasses import replace

from multimorbid.outputs import Table
from multimorbid.progression.fit import NetworkFit
from multimorbid.progression.missing.pooling import POOLED, imputed_fits, pooled
from multimorbid.progression.problem import Problem
from multimorbid.release.progression.fit import released_fit
from multimorbid.release.progression.tables import exact_tables, released_tables


def with_imputation(problem: Problem, exact: NetworkFit, tables: dict[str, Table], largest: int) -> dict[str, Table]:
    runs = [
        released_tables(fit, released_fit(completed, fit, largest)) if largest else exact_tables(fit)
        for completed, fit in imputed_fits(problem, exact, largest + 1)
    ]
    tables = dict(tables)
    for name in POOLED if runs else ():
        table, others = tables[f"{name}.csv"], [run[f"{name}.csv"] for run in runs]
        shown = pooled(name, table.rows, [each.rows for each in others])
        private = pooled(name, table.exact_rows, [each.exact_rows for each in others])
        tables[f"{name}.csv"] = replace(table, rows=shown, exact=private)
    return tables
