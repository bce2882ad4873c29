"""Put a question to a study's saved model."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from multimorbid.errors import InputError
from multimorbid.inference import Predictor, horizons
from multimorbid.inference.inputs.table import ANSWERS, LISTS, SINCE, TableReader
from multimorbid.inference.predictions import Piece, Predictions
from multimorbid.inference.queries import DRAWS
from multimorbid.inference.tables import outcomes_of
from multimorbid.network import DEATH, Network, from_json
from multimorbid.outputs import first_few, read_model
from multimorbid.progress import log
from multimorbid.settings.base import option, split_names
from multimorbid.settings.prediction import PredictionSettings
from multimorbid.sources import read_profiles
from multimorbid.study import StudyFolder
from multimorbid.study.disclosure import SPREADSHEET_ROWS, write_csv
from multimorbid.study.folder import COHORT

_DRAWS_FOR_MANY = 20
_FOR_A_PROFILE = "have", "unknown", "profile", "given", "compare", "query"


def saved_predictor(study: StudyFolder, nodes: str = "conditions") -> Predictor:
    is_beside = nodes == "clusters" and study.settings("progression").get("nodes") != nodes
    saved = study.saved("cluster_progression.json" if is_beside else "progression.json")
    if saved is None and is_beside:
        raise InputError(f"There is no such network. Run `multimorbid progression {study.path} --nodes clusters`.")
    if saved is None and study.has("progression"):
        raise InputError(f"{study.path} has no model to predict from: its cohort held too little to fit one.")
    if saved is None:
        raise InputError(
            f"{study.path} has no model to predict from. Run `multimorbid progression {study.path}` first."
        )
    return Predictor(from_json(saved))


def predict(study: StudyFolder, settings: PredictionSettings, keep_all: bool = True) -> pd.DataFrame:
    """Without `keep_all`, a table too long to print is only written, and its header alone is returned."""
    if settings.saved_model:
        _refuse_with("--saved-model", settings, "nodes")
        model = Predictor(read_model(Path(settings.saved_model), "progression.json", from_json))
    else:
        model = saved_predictor(study, settings.nodes)
    if settings.people or settings.cohort:
        return _written(study, _for_many(study, model.network_, settings), keep_all)
    names = [(*model.network_.conditions, DEATH)[outcome] for outcome in outcomes_of(model.network_, settings.only)]
    table = _for_profile(model, settings)
    return table[table["condition"].isin(names)].reset_index(drop=True)


def _for_profile(model: Predictor, settings: PredictionSettings) -> pd.DataFrame:
    _refuse_with("a single profile, only with --people or --cohort", settings, "samples", "encoding", "on")
    names = [*model.network_.conditions, *model.network_.labels]
    levels = [level for levels in model.network_.design.variables.values() for level in levels or ()]
    profile = {}
    for name, value in _pairs(split_names(settings.profile, levels), "profile"):
        if name in profile:
            raise InputError(f"--profile gives {name} twice. To compare values, use --compare.")
        profile[name] = value
    person = split_names(settings.have, names), profile
    options: dict[str, Any] = {"draws": DRAWS if settings.draws is None else settings.draws, "seed": settings.seed}
    if settings.query == "contributions":
        _refuse_with("--query contributions", settings, "unknown", "given", "compare")
        return model.contributions(*person, settings.years, **options)
    options |= {
        "unknown": split_names(settings.unknown, names),
        "given": _observations(split_names(settings.given, names)),
    }
    last = max(settings.years, default=0.0)
    if settings.query in ("next", "years-with"):
        _refuse_with(f"--query {settings.query}", settings, "compare")
        if settings.query == "next":
            return model.next_conditions(*person, last, **options)
        return model.expected_years(*person, settings.years, **options)
    if settings.query == "trajectory" or settings.compare:
        by: dict[str, list[str]] = {}
        for name, value in _pairs(split_names(settings.compare, levels), "compare"):
            by.setdefault(name, []).append(value)
        return model.trajectories(*person, math.ceil(last * 12), by, **options)
    return model.risk(*person, settings.years, **options)


def _for_many(study: StudyFolder, network: Network, settings: PredictionSettings) -> Iterator[pd.DataFrame]:
    _refuse_with("--people" if settings.people else "--cohort", settings, *_FOR_A_PROFILE)
    draws, outcomes = _DRAWS_FOR_MANY if settings.draws is None else settings.draws, outcomes_of(network, settings.only)
    predictions = Predictions(network, horizons(settings.years), outcomes, draws, settings.samples, settings.seed)
    if settings.people:
        _refuse_with("--people", settings, "cohort", "on")
        pieces = _from_file(study, network, predictions, settings)
    else:
        _refuse_with("--cohort", settings, "encoding")
        pieces = predictions.for_cohort(StudyFolder(str(settings.cohort)).cohort, settings.on)
    return (predictions.table([piece], len(piece.person)) for piece in pieces)


def _from_file(
    study: StudyFolder, network: Network, predictions: Predictions, settings: PredictionSettings
) -> Iterator[Piece]:
    names = [*network.conditions, *network.labels]
    times: dict[str, None] = dict.fromkeys(SINCE + name for name in names)
    variables = ({"sex": ("F", "M")} if any(network.sex) else {}) | network.design.variables | times
    column = study.settings("cohort").get("column", ())
    tables = read_profiles(
        settings.people, variables, [*LISTS, *names, *times], column=column, encoding=settings.encoding
    )
    first = next(tables)
    try:
        reader = TableReader(network, first, _too_rare(study, network))
        if reader.unused and not reader.lists_conditions:
            raise InputError(
                "no column says what people have. To predict from their records, use --cohort. Otherwise give a "
                "column `have`, which may be blank, or a 0/1 column for each condition."
            )
        yield from predictions.for_tables(chain([first], tables), reader)
    except InputError as error:
        raise InputError(f"{settings.people}: {error}") from None


def _written(study: StudyFolder, parts: Iterator[pd.DataFrame], keep_all: bool) -> pd.DataFrame:
    """Write the rows to private/: as text if a spreadsheet can hold them, and otherwise part by part as Parquet."""
    first, rows = [], 0
    for part in parts:
        first.append(part)
        if (rows := rows + len(part)) > SPREADSHEET_ROWS:
            break
    name, other = "predictions.csv", "predictions.parquet"
    if rows <= SPREADSHEET_ROWS:
        risks = pd.concat(first, ignore_index=True).astype({"person": "category"})
        with study.writing_private(name) as path:
            write_csv(risks, path)
    else:
        name, other, risks = other, name, first[0].head(0)
        with study.writing_private(name) as path:
            rows = _write_parquet(chain((first.pop(0) for _ in range(len(first))), parts), risks, path)
        if keep_all:
            risks = pd.read_parquet(study.private() / name)
        else:
            log.warning("The table's %s rows are too many to print.", f"{rows:,}")
    (study.private() / other).unlink(missing_ok=True)
    log.info("Wrote %s. Its rows are of people, so they are not for export.", study.private() / name)
    return risks


def _write_parquet(parts: Iterable[pd.DataFrame], header: pd.DataFrame, path: Path) -> int:
    """Returns the number of rows. Risks hardly compress, so no time is spent in trying."""
    text, rows = pa.dictionary(pa.int32(), pa.string()), 0
    types = {
        name: text if name in ("person", "condition") else pa.from_numpy_dtype(header[name].dtype) for name in header
    }
    repeating = [name for name in header if name in ("person", "age", "condition", "years", "extrapolated")]
    options = {
        "use_dictionary": repeating,
        "compression": dict.fromkeys(repeating, "snappy"),
        "write_statistics": False,
    }
    with pq.ParquetWriter(path, schema := pa.schema(types), **options) as writer:
        for part in parts:
            writer.write_table(
                pa.Table.from_pandas(part, preserve_index=False, nthreads=1).cast(schema), len(part) or None
            )
            rows += len(part)
    return rows


def _too_rare(study: StudyFolder, network: Network) -> list[str]:
    """The cohort's conditions and levels that the model lacks. It may not name them, so this needs private/."""
    if not study.file("cohort", COHORT).exists():
        return []
    cohort = study.cohort
    rare = cohort.conditions[cohort.people_with <= cohort.small_count]
    if len(rare):
        log.info(
            "These are too rare for the model, so having them changes no risk: %s.", first_few(list(rare["condition"]))
        )
    modelled = {name: levels for name, levels in network.design.variables.items() if levels}
    levels = [level for name in modelled for level in cohort.variables.get(name) or () if level not in modelled[name]]
    return [*rare["condition"], *rare["label"], *levels]


def _pairs(items: Sequence[str], name: str) -> list[tuple[str, str]]:
    """`age=30,50,sex=F` gives age twice and then sex."""
    pairs: list[tuple[str, str]] = []
    for item in items:
        left, equals, value = map(str.strip, item.partition("="))
        if not (left and value if equals else pairs and name == "compare"):
            raise InputError(f"{option(name)} takes NAME=VALUE, such as age=50, not {item!r}.")
        pairs.append((left, value) if equals else (pairs[-1][0], left))
    return pairs


def _observations(items: Sequence[str]) -> dict[float, dict[str, bool]]:
    observations: dict[float, dict[str, bool]] = {}
    for when, answer in _pairs(items, "given"):
        match = re.fullmatch(r"(.+?)\s*@\s*(\d*\.?\d+)", when)
        if not match or answer.lower() not in ANSWERS:
            raise InputError(f"--given takes CONDITION@YEARS=yes or no, such as death@5=no, not {when}={answer}.")
        observations.setdefault(float(match[2]), {})[match[1]] = ANSWERS[answer.lower()]
    return observations


def _refuse_with(choice: str, settings: PredictionSettings, *names: str) -> None:
    for name in names:
        if getattr(settings, name) != getattr(PredictionSettings, name):
            raise InputError(f"{option(name)} does not go with {choice}.")
