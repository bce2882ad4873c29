"""Lists match as exactly as both sides allow, and published ones load as they are."""

import tarfile
from collections import defaultdict

import pandas as pd
import pytest

import multimorbid as mm
from multimorbid import limits
from multimorbid.errors import InputError
from multimorbid.settings.study import STAGES
from tests.codes.test_grouping import UNLISTED, grouped, grouping_of
from tests.sources.helpers import cohort, pairs, write

OTHER_TERM = "Read code that the list has only with another term"


def listed(tmp_path, text, codes, system=None, **settings):
    return grouped(codes, system, conditions=write(tmp_path, mine_csv=text) / "mine.csv", **settings)


@pytest.mark.parametrize("system", ["read", None])
def test_read_terms_count_where_both_sides_have_them(tmp_path, system):
    text = "condition,readcode\nCervix,ZV10411\nProstate,ZV10415\nAsthma,H33..00\nGout,C34..\nHeart,G3*"
    codes = ["ZV10411", "ZV10415", "ZV10417", "ZV104", "H33..", "H33..11", "C34..12", "c34..", "G30..15", "H330."]
    expected = ["Cervix", "Prostate", OTHER_TERM, OTHER_TERM, "Asthma", OTHER_TERM, "Gout", UNLISTED, "Heart", UNLISTED]
    assert listed(tmp_path, text, codes, system) == expected


def test_read_terms_in_maps_and_as_they_stand(tmp_path):
    write(tmp_path, a_csv="read_code,term_code,icd10\nEu332,00,F33\nEu332,13,F31")
    codes = ["Eu33213", "Eu33200", "Eu332", "Eu33299"]
    assert grouped(codes, "read", code_map=tmp_path / "a.csv", conditions="categories") == ["F31", "F33", "F33", "F33"]
    assert grouped(codes, "read") == ["Eu33213", "Eu332", "Eu332", "Eu33299"]


@pytest.mark.parametrize("codes", [["J61..", "J6160", "J6161"], ["7B00z", "7B001"], ["XaIyz", "X40J4"], ["J616z"]])
def test_a_list_that_names_no_system_keeps_reads_dots_and_case(tmp_path, codes):
    text = "code,term,category\n" + "".join(f"{code},Words,{number}\n" for number, code in enumerate(codes))
    assert listed(tmp_path, text, [*codes, codes[0].swapcase()], "read") == ["mine"] * len(codes) + [UNLISTED]
    assert listed(tmp_path, text, [*codes, "J61"], ["read"] * len(codes) + ["icd10"])[-1] == UNLISTED


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("category,code,description\nAsthma,J45,a\nGout,M10,b", ["Asthma", "Gout"]),
        ("code,group\nJ45,Asthma\nM10,Gout", ["Asthma", "Gout"]),
        ("code,term,category\nJ45,a,Mild\nM10,b,Severe", ["mine", "mine"]),
        ("category,code\n1,J45\n2,M10", ["mine", "mine"]),
    ],
)
def test_categories_are_conditions_only_where_they_are_names(tmp_path, caplog, text, expected):
    assert listed(tmp_path, text, ["J45", "M10"]) == expected
    assert ("call that column `condition`" in caplog.text) == (expected[0] == "mine")


def test_each_row_of_a_library_export_keeps_its_own_system(tmp_path):
    text = """code,coding_system,phenotype_name
        H33..00,Read codes v2,Asthma
        78,Med codes,Asthma
        301485011,Med codes,Asthma
        J45,ICD10 codes,Asthma
        E85,OPCS4 codes,Ventilated"""
    codes = ["H33..00", "78", "301485011", "J459", "E85.2", "E852", "J45"]
    systems = ["read", "medcode", "medcodeid", "icd10", "OPCS4", "icd10", "opcs"]
    assert listed(tmp_path, text, codes, systems) == ["Asthma"] * 4 + ["Ventilated", UNLISTED, UNLISTED]


@pytest.mark.parametrize(
    ("text", "people"),
    [
        ("medcodeid\n1001011", "1"),
        ("MedCodeId,SnomedCTConceptId\n1001011,195967001", "1"),
        ("SnomedCTConceptId\n195967001", "12"),
        ("MedCodeId,SnomedCTConceptId\n1003011,\n,195967001", "123"),
    ],
)
def test_a_list_of_cprds_own_numbers_works_beside_the_dictionary(tmp_path, text, people):
    write(
        tmp_path / "aurum",
        patient_txt="patid,pracid,gender,yob,regstartdate,acceptable\n"
        + "".join(f"{person},7,1,1950,01/01/2000,1\n" for person in "123"),
        practice_txt="pracid,lcd\n7,31/12/2019",
        observation_txt="patid,obsid,obsdate,medcodeid\n" + "".join(f"{n},{n},20/05/2010,100{n}011\n" for n in "123"),
        dictionary_txt="MedCodeId,Term,SnomedCTConceptId\n1001011,a,195967001\n1002011,b,195967001\n1003011,c,38341003",
    )
    made = cohort(tmp_path / "aurum", rules={"conditions": write(tmp_path, asthma_csv=text) / "asthma.csv"})
    assert pairs(made) == {(person, "asthma") for person in people}


def test_a_classification_with_icd9_of_its_own_is_not_reached_through_icd10(tmp_path):
    rows = "".join(f"A00.{number},ICD10CM,XX_{number}\n" for number in range(limits.CONDITIONS + 1))
    text = f"code,vocabulary_id,phecode\n{rows}I10,ICD10CM,CV_401\nI10,ICD10CM,CV_400\nJ45,ICD10CM,RE_475\n"
    assert listed(tmp_path, text, ["401.9", "493.90"], "icd9") == ["CV_400+CV_401", "RE_475"]
    assert listed(tmp_path, text + "401.9,ICD9CM,CV_401", ["401.9", "493.90"], "icd9") == ["CV_401", UNLISTED]
    assert list(grouping_of(["J45"], conditions=tmp_path / "mine.csv").conditions["condition"]) == ["RE_475"]


def test_a_list_takes_a_cohorts_spellings(tmp_path):
    text = "condition;code;sex;min_records;min_days\nA;N80;2;2,0;1 000\nA;N81;n/a;-;.\nB;C61;Men;NA;\n"
    text += "C;I10.-;Both;;7.0\nD;G20†;;;1.095"
    rules = grouping_of(["N80"], conditions=write(tmp_path, a_csv=text) / "a.csv").conditions
    assert rules[["sex", "min_records", "min_days"]].to_numpy().tolist() == [
        ["F", 2, 1000],
        ["M", 1, 0],
        ["", 1, 7],
        ["", 1, 1095],
    ]


def test_a_list_in_another_encoding_names_the_option_that_reads_it(tmp_path):
    (tmp_path / "a.csv").write_text("condition,code\nMénière’s,H81.0\n", encoding="cp1252")
    with pytest.raises(InputError, match="--list-encoding cp1252"):
        grouped(["H810"], conditions=tmp_path / "a.csv")
    assert grouped(["H810"], conditions=tmp_path / "a.csv", list_encoding="cp1252") == ["Ménière’s"]


def unpacked(data, name, folder):
    with tarfile.open(data / name / "lists.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    return {path: pd.read_csv(path, dtype=str, keep_default_na=False) for path in folder.rglob("*.csv")}


def reached(entries, folder):
    systems, codes = zip(*entries, strict=True)
    grouping = grouping_of(codes, systems, conditions=folder)
    found = {entry: set() for entry in entries}
    for code, condition in grouping.members.itertuples(index=False):
        found[systems[code], codes[code]].add(grouping.conditions["condition"][condition])
    return found


def test_each_of_calibers_codes_reaches_just_the_conditions_that_list_it(data, tmp_path):
    systems = {"readcode": "read", "medcode": "medcode", "icd10code": "icd10", "icd_code": "icd10", "opcs4code": "opcs"}
    listing = defaultdict(set)
    for path, table in unpacked(data, "codes_caliber_published", tmp_path).items():
        for row in table.rename(columns=str.lower).to_dict("records"):
            for column in systems.keys() & row.keys():
                system, code = systems[column], row[column]
                code = code if system in ("icd10", "opcs") else code.removesuffix(".0")
                if system == "read":  # A few were saved as numbers: 6624.00 as 6624.
                    code = code + ".00" * (len(code) == 4)
                listing[system, code if system == "read" else code.replace(".", "")].add(row.get("disease", path.stem))
    # A category of ICD-10 or OPCS lists the codes beneath it.
    expected = {
        (system, code): names | listing.get((system, code[:3]), set()) if system in ("icd10", "opcs") else names
        for (system, code), names in listing.items()
    }
    assert len(expected) > 20_000
    assert reached(expected, tmp_path) == expected


def test_each_of_opencodelists_codes_reaches_just_the_lists_that_hold_it(data, tmp_path):
    systems = {"CTV3ID": "ctv3", "CTV3Code": "ctv3", "Code": "ctv3", "id": "dm+d", "snomed_id": "snomed"}
    listing = defaultdict(set)
    for path, table in unpacked(data, "codes_opencodelists", tmp_path).items():
        (column,) = systems.keys() & set(table)
        for code in table[column]:
            listing[systems[column], code].add(path.stem)
    assert len(set().union(*listing.values())) == 31
    assert reached(listing, tmp_path) == listing


def test_a_study_notices_a_change_in_its_folder_of_lists(tmp_path):
    write(tmp_path, events_csv="person,code,age\n1,J45,50\n1,M10,52")
    for code, condition in (("J45", "Asthma"), ("M10", "Gout")):
        folder = write(tmp_path / "lists", a_csv=f"condition,code\n{condition},{code}")
        skip = [stage for stage in STAGES if stage != "cohort"]
        study = mm.Study.create(tmp_path / "events.csv", tmp_path / "study", conditions=folder, skip=skip)
        assert pairs(study.cohort) == {("1", condition)}
