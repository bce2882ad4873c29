"""The levels of the covariates that are text."""

from collections import Counter, defaultdict

import pyarrow as pa
import pyarrow.compute as pc

from multimorbid.cohort.shard import COVARIATE

MOST_LEVELS = 1_000  # A column with more is free text or an identifier.


def folded(texts: pa.Array) -> pa.Array:
    """Texts that differ only in case, or in how an accent is stored, are one level."""
    return pc.utf8_lower(pc.utf8_normalize(texts, "NFKD"))


class LevelCounts:
    def __init__(self) -> None:
        self._found: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def note(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        for field in batch.schema:
            name = field.name.removeprefix(COVARIATE)
            if field.name != name and field.type == pa.string() and not self.has_too_many(name):
                counts = pc.value_counts(batch[field.name].drop_null())[: MOST_LEVELS + 1]
                self._found[name].update({row["values"]: row["counts"] for row in counts.to_pylist()})
        return batch

    def has_too_many(self, name: str) -> bool:
        return len(self._found.get(name, ())) > MOST_LEVELS

    def of(self, name: str) -> list[str] | None:
        """Each in its commonest spelling, or `None` for a number."""
        if name not in self._found:
            return None
        counts = self._found[name]
        rarest_first = sorted(counts, key=lambda text: (counts[text], text))
        return sorted(
            dict(zip(folded(pa.array(rarest_first, pa.string())).to_pylist(), rarest_first, strict=True)).values()
        )
