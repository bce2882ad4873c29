"""No code becomes another condition: national editions, other systems of the same shape, and damaged codes."""

import pytest

from multimorbid.codes import icd10
from multimorbid.codes.lists import CodeList
from multimorbid.codes.systems import system_named
from multimorbid.errors import InputError
from tests.codes.test_grouping import grouped, grouping_of
from tests.sources.helpers import write

EXCLUDED, SUSPECTED = (f"Diagnosis marked as {word} (ICD-10-GM)" for word in ("excluded", "suspected"))
MORPHOLOGY = "Morphology of a tumour"


@pytest.mark.parametrize(
    ("codes", "expected"),
    [
        (
            ["J45.0G", "I63.5 GL", "C50.4RV", "K50A", "I64 Z", "N18.3"],
            ["J45", "I63", SUSPECTED, EXCLUDED, "I64", "N18"],
        ),
        (["J45.0", "K50.1 A"], ["J45", EXCLUDED]),
        (["I21.4A", "E11.0B", "J45.9", "M80.00XA", "H360 A"], ["I21", "E11", "J45", "M80", "H36"]),
        (["C509", "M85003", "M85032", "M8500/3", "M8190"], ["C50", MORPHOLOGY, MORPHOLOGY, MORPHOLOGY, "M81"]),
        (["M86171", "M85032", "M84003", "M87.051"], ["M86", "M85", "M84", "M87"]),
        (["DJ459", "DQ878C", "DD50", "D509", "49302"], ["J45", "Q87", "D50", "D50", "Unknown code"]),
        (
            ["493X", "410B", "4280A", "J459", "G63.2*E10.4", "A17.0+G01*"],
            ["J45", "I21", "I50", "J45", "E10+G63", "A17+G01"],
        ),
        (["F32", "K50", "N18", "L40", "K70"], ["F32", "K50", "N18", "L40", "K70"]),
        (["0389", "389", "4019"], ["A41", "H90", "I10"]),
        (["250", "401", "428"], ["E11", "I10", "I50"]),
    ],
)
def test_national_editions_are_told_from_their_neighbours(codes, expected):
    assert grouped(codes, conditions="categories") == expected


def test_the_user_outranks_the_signs_of_an_edition():
    assert grouped(["I21.9A"], code_system="icd10-gm") == grouped(["I21.9A"], "ICD-10-GM") == [EXCLUDED]
    assert grouped(["I21.9A", "E11.9G"], code_system="icd10") == ["I20-I25", "E10-E14"]
    assert "ICD-10-GM" in grouping_of(["E11.9G"]).notes[0]


@pytest.mark.parametrize("codes", [["K86", "L90", "R05", "A04"], ["K86.00", "T90.02"]])
def test_icpc_is_not_taken_for_icd10(codes):
    with pytest.raises(InputError, match="--code-system icpc"):
        grouped(codes)
    assert grouped(codes, code_system="icpc") == grouped(codes, "ICPC-2") == grouped(codes, conditions="as-is") == codes
    assert grouped(codes, code_system="icd10")[0] == "K80-K87"


def test_icpc_meets_only_its_own_lists_and_maps(tmp_path):
    write(tmp_path, own_csv="condition,code\nPressure,K86\nSugar,T90", icd_csv="condition,code\nGut,K86\nLung,J45")
    write(tmp_path, map_csv="icpc2,icd10\nK86,I10\nT90,E11")
    assert grouped(["K86", "T90"], "icpc", conditions=tmp_path / "own.csv") == ["Pressure", "Sugar"]
    assert grouped(["K86", "T90"], code_map=tmp_path / "map.csv") == ["I10-I15", "E10-E14"]
    with pytest.raises(InputError, match="None of the source's codes"):
        grouped(["K86", "T90"], "icpc", conditions=tmp_path / "icd.csv")


@pytest.mark.parametrize("system", [None, "9"])
@pytest.mark.parametrize("codes", [["539", "4280"], ["845", "7054", "25000", "V5861"]])
def test_icd9_that_was_stored_as_numbers_is_refused(codes, system):
    with pytest.raises(InputError, match="leading zeros"):
        grouped(codes, system)
    assert len(grouped(codes, system, code_system="icd9")) == len(codes)


@pytest.mark.parametrize("code", ["4.27295E+14", "4,27295E+14", "4.272950000000001e+16", "1E+17"])
def test_a_rounded_code_is_refused_wherever_it_stands(tmp_path, code):
    write(tmp_path, list_csv=f'condition,snomed\nA,73211009\nA,"{code}"', map_csv=f'snomed,icd10\n"{code}",E11')
    for codes, settings in [
        ([code, "73211009"], {}),
        (["73211009"], {"conditions": tmp_path / "list.csv"}),
        (["73211009"], {"code_map": tmp_path / "map.csv"}),
    ]:
        with pytest.raises(InputError, match="rounded as a number"):
            grouped(codes, "snomed", **settings)


@pytest.mark.parametrize("entry", ["J45l", "J45.O", "J45.9O", "J4S", "J45.I-J45.9", "493X"])
def test_a_letter_in_the_place_of_a_digit_is_refused(tmp_path, entry):
    path = write(tmp_path, a_csv=f"condition,code\nA,C91.Z\nA,N23.X\nA,Q87.8C\nB,{entry}") / "a.csv"
    with pytest.raises(InputError, match=f"'{entry}' for B"):
        grouped(["J45"], conditions=path)


def test_a_condition_cannot_take_the_name_of_the_outcome():
    with pytest.raises(InputError, match="named 'death'"):
        grouped(["gout", "death"])


@pytest.mark.parametrize(
    ("system", "names"),
    [
        ("read", ["Read codes v2", "Read codes v3", "CTV3 codes", "READ_2", "readcode", "http://read.info/readv2"]),
        ("medcode", ["Med codes", "medcode"]),
        ("medcodeid", ["MedCodeId"]),
        ("opcs", ["OPCS4 codes", "OPCS-4.9"]),
        ("icd10", ["ICD10 codes", "urn:oid:2.16.840.1.113883.6.3"]),
        ("medicine", ["BNF codes", "PROD codes", "dm+d"]),
    ],
)
def test_names_of_systems(system, names):
    assert set(map(system_named, names)) == {system}


def test_no_american_code_is_taken_for_a_typing_error():
    codes = [
        line.split()[0]
        for line in icd10.published("ICD_10_CM_2024_release/icd10cm-codes-2024.txt").read_text().splitlines()
    ]
    lettered, listed = [code for code in codes if not code[1:6].isdigit()], CodeList()
    assert [code for code in lettered if not listed.add("A", "icd10", code)] == []
