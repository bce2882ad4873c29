from datetime import date, timedelta

import multimorbid as mm


def write(folder, **files):
    """Write each text, without its indentation. `events_csv` becomes events.csv."""
    for name, text in files.items():
        path = folder / ".".join(name.rsplit("_", 1))
        path.parent.mkdir(parents=True, exist_ok=True)
        lines = "\n".join(line.strip() for line in text.strip().splitlines()) + "\n"
        path.write_text(lines.replace(",", "\t") if path.suffix == ".txt" else lines, encoding="utf-8")
    return folder


def shown(day):
    return day if day is None or abs(day) == float("inf") else str(date(1970, 1, 1) + timedelta(day))


def _rows(records, relation, texts, times):
    rows = relation.select(", ".join(f'"{name}"' for name in texts + times)).fetchall()
    show = shown if records.clock == "date" else lambda age: age and round(age, 3)
    return sorted(((*row[: len(texts)], *map(show, row[len(texts) :])) for row in rows), key=str)


def events(records, *more):
    return _rows(records, records.events, ["person", "code"], ["time", *more])


def periods(records):
    return _rows(records, records.periods, ["person"], ["start", "end"])


def people(records, *times):
    return _rows(records, records.people, ["person", "sex"], list(times or ("birth", "death")))


def cohort(source, people=None, *, rules=None, **settings):
    return mm.Cohort.from_records(mm.read(source, people, **settings), **rules or {})


def pairs(made):
    return set(made.onsets()[["person", "condition"]].itertuples(index=False, name=None))


def flow(made):
    return {step: (people, rows) for step, people, rows, _ in made.flow.itertuples(index=False)}


def warned(made, words):
    """The count of the one warning that has these words, or 0."""
    (count,) = made.warnings.loc[made.warnings["warning"].str.contains(words), "count"].tolist() or [0]
    return count
