"""Encodings, time zones and the dates of statistical programs."""

import gzip
from datetime import date, datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

import multimorbid as mm
from multimorbid.errors import InputError
from tests.sources.helpers import events

PEOPLE = pd.DataFrame({"person": ["a"], "birth": ["1950-01-01"]})


@pytest.mark.parametrize(
    ("encoding", "code"), [("cp1252", "Crohn’s – €"), ("Windows-1251", "Астма"), ("shift_jis", "喘息"), ("utf-32", "é")]
)
def test_any_codec_is_taken_by_its_name(tmp_path, encoding, code):
    (tmp_path / "e.csv.gz").write_bytes(gzip.compress(f"person,code,age\r\n1,{code},50\r\n".encode(encoding)))
    assert events(mm.read(tmp_path / "e.csv.gz", encoding=encoding)) == [("1", code, 50)]


@pytest.mark.parametrize("encoding", ["windows", "base64", "ascii"])
def test_an_encoding_that_cannot_read_the_file_gets_a_message(tmp_path, encoding):
    (tmp_path / "e.csv").write_text("person,code,age\n" + "1,gout,50\n" * 5_000 + "1,Ménière,50\n")
    with pytest.raises(InputError, match=r"--encoding.*cp1252"):
        mm.read(tmp_path / "e.csv", encoding=encoding)


def test_a_time_in_parquet_falls_on_the_day_written(tmp_path):
    written = {
        "Australia/Sydney": "00:00",
        "America/Denver": "23:30",
        "+05:30": "05:15",
        "-03:00": "22:00",
        "UTC": "00:00",
    }
    for number, (zone, time) in enumerate(written.items()):
        dates = pa.array([pd.Timestamp(f"2012-07-01 {time}", tz=zone)], pa.timestamp("us", zone))
        pq.write_table(pa.table({"person": ["a"], "code": ["I10"], "date": dates}), tmp_path / f"e{number}.parquet")
    assert events(mm.read(tmp_path, PEOPLE)) == [("a", "I10", "2012-07-01")] * len(written)


SAS_DAYS = float((date(2011, 2, 3) - date(1960, 1, 1)).days)
SAS_SECONDS = SAS_DAYS * 86_400 + 80_000


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        *(("e.xpt", SAS_SECONDS, shown) for shown in ("DTDATE9.", "DATETIME20.", "E8601DN10.", "DTMONYY7.")),
        *(("e.xpt", SAS_DAYS, shown) for shown in ("DATE9.", "DDMMYYS10.", "YYMMDDN8.", "WORDDATE18.")),
        ("e.dta", SAS_DAYS, "%tdCCYY-NN-DD"),
        ("e.dta", SAS_SECONDS * 1000, "%tc"),
        ("e.sav", (datetime(2011, 2, 3, 22) - datetime(1582, 10, 14)).total_seconds(), "EDATE10"),
    ],
)
def test_a_display_format_tells_days_from_seconds(tmp_path, name, value, shown):
    write = {"xpt": pyreadstat.write_xport, "dta": pyreadstat.write_dta, "sav": pyreadstat.write_sav}[name[2:]]
    write(
        pd.DataFrame({"person": ["a"], "code": "I10", "date": value}), tmp_path / name, variable_format={"date": shown}
    )
    assert events(mm.read(tmp_path / name, PEOPLE)) == [("a", "I10", "2011-02-03")]


def test_seconds_shown_as_days_get_a_message_that_names_the_column(tmp_path):
    table = pd.DataFrame({"person": ["a"], "code": "I10", "seen": SAS_SECONDS})
    pyreadstat.write_xport(table, tmp_path / "e.xpt", variable_format={"seen": "DATE9."})
    with pytest.raises(InputError, match="column 'seen'"):
        mm.read(tmp_path / "e.xpt", PEOPLE)


@pytest.mark.parametrize("mark", [" ", "\xa0", "\u202f", "\u2009", "'", "’"])
def test_thousands_set_apart_leave_a_number_a_number(mark):
    people = pd.DataFrame({"person": list("abc"), "income": [f"1{mark}204{mark}000", "950", f"21{mark}500,5"]})
    records = mm.read(pd.DataFrame({"person": ["a"], "code": "I10", "age": 50}), people)
    assert sorted(records.people.df()["income"]) == [950, 21_500.5, 1_204_000]
