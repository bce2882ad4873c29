import pytest

from multimorbid.settings.base import split_names
from multimorbid.settings.prediction import PredictionSettings

KNOWN = ["Asthma", "Asthma, severe", "Lip, mouth and throat (C00,C14)", "Gout"]


@pytest.mark.parametrize(
    ("typed", "items"),
    [
        ("Gout,Asthma", ["Gout", "Asthma"]),
        ("asthma,SEVERE , Gout,", ["Asthma, severe", "Gout"]),
        ("Asthma,Lip, mouth and throat (C00,C14)", ["Asthma", KNOWN[2]]),
        ("Asthma, severe->Gout,Gout -> Asthma, severe", ["Asthma, severe->Gout", "Gout ->Asthma, severe"]),
        ("Asthma, severe@2=yes,Gout@1=no", ["Asthma, severe@2=yes", "Gout@1=no"]),
        ("Asthma, severely", ["Asthma", "severely"]),
        ("No asthma, severe", ["No asthma", "severe"]),
    ],
)
def test_a_comma_inside_a_known_name_parts_nothing(typed, items):
    assert split_names(typed, KNOWN) == items
    assert split_names(PredictionSettings.from_preset(None, have=typed).have, KNOWN) == items
