"""What the clusters say of each person. All of it is private."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from multimorbid.clusters.onsets import AGES, Onsets, extract
from multimorbid.clusters.stratum_fit import StratumFit
from multimorbid.clusters.time_courses.expression import Expression, express
from multimorbid.clusters.time_courses.solve import solve
from multimorbid.cohort import Shard, owners

_NEGLIGIBLE = 1e-9


def scores_of(shard: Shard, by: str | None, strata: list[StratumFit], columns: list[np.ndarray]) -> pd.DataFrame:
    """People × the clusters of all strata: the total of each time course."""
    starts = np.cumsum([0, *(stratum.rank for stratum in strata)])
    scores = np.zeros((len(shard), starts[-1]), np.float32)
    for stratum, start, lookup in zip(strata, starts, columns, strict=False):
        onsets = extract(shard, by, stratum.level, lookup)
        expression = express(onsets, stratum.basis, stratum.floors, stratum.cut)
        scores[onsets.row[owners(expression.offsets)], start + expression.cluster] = expression.score
    return pd.DataFrame(scores, index=pd.Index(shard.person.to_pandas(), name="person"))


def select_people(shard: Shard, people: list[str]) -> Shard:
    return shard.filter(pc.is_in(shard.person, pa.array(people, pa.string())).to_numpy(zero_copy_only=False))


def courses_of(shard: Shard, by: str | None, stratum: StratumFit, columns: np.ndarray) -> list[pd.DataFrame]:
    """The entries of A that are not zero."""
    onsets, basis, tables = extract(shard, by, stratum.level, columns), stratum.basis, []
    positions = np.arange(AGES) + basis.radius
    for courses in solve(onsets, basis):
        inside = (courses.spans[:, :1] <= positions) & (positions < courses.spans[:, 1:])
        values = np.where(inside, courses.values[:, positions], 0)
        row, age = np.nonzero(values > _NEGLIGIBLE)
        person = shard.person.take(onsets.row[courses.first + owners(courses.offsets)[row]]).to_pandas()
        table = pd.DataFrame({"person": person, "cluster": courses.cluster[row] + 1, "age": age})
        tables.append(table.assign(stratum=stratum.name, value=values[row, age]))
    return tables


def write_scores(folder: Path, shard: Shard, onsets: Onsets, stratum: StratumFit, expression: Expression) -> None:
    """person, stratum, cluster, score and age at the peak, which is missing if they do not express the cluster."""
    if not onsets.people:
        return
    person = pa.DictionaryArray.from_arrays(owners(expression.offsets), shard.person.take(onsets.row))
    table = pa.table(
        {
            "person": person,
            "stratum": pa.DictionaryArray.from_arrays(np.zeros(len(person), np.int32), [stratum.name]),
            "cluster": (expression.cluster + 1).astype(np.int32),
            "score": expression.score,
            "age": pa.array(expression.peak.astype(np.int32), mask=expression.peak < 0),
        }
    )
    # A person is in one shard and one stratum, so the first one's key names the file.
    path = folder / f"{shard.key[onsets.row[0]]:016x}.parquet"
    coded = ["person", "stratum", "cluster", "age"]
    pq.write_table(table, path, use_dictionary=coded, compression="none", write_statistics=False, store_schema=False)
