"""What a fit makes of a realistic cohort's edges. The tests and the benchmark share this."""

import numpy as np

ENDS = ["parent", "child"]


def against_world(world, edges):
    """A row for each true or listed edge, with `true` and `specific`."""
    rows = world.edges.drop(columns="transition").merge(edges, how="outer", on=ENDS)
    return rows.assign(true=rows["fades"].notna(), specific=rows["specific"].eq(True))


def scores(rows):
    """Errors and coverage are of the listed edges that last. A fading edge has no one true ratio."""
    lasting = rows[rows["fades"].eq(False) & rows["specific_ratio"].notna()]
    errors = np.log(lasting["specific_ratio"] / lasting["lasting_ratio"])
    return {
        "recall": rows.loc[rows["true"], "specific"].mean(),
        "precision": rows.loc[rows["specific"], "true"].mean(),
        "error": errors.abs().mean(),
        "bias": errors.mean(),
        "coverage": lasting["lasting_ratio"].between(lasting["specific_low"], lasting["specific_high"]).mean(),
    }
