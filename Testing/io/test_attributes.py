import math

import pytest

from cranioshape import InputError
from cranioshape.io.attributes import read_attributes

CLEAN = {"Zoë": {"age": 41.0, "sex": 0.0, "weight": 62.5}, "007": {"age": 30.0, "sex": 1.0, "weight": 80.0}}


def read(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    return read_attributes(tmp_path / "t.csv")


@pytest.mark.parametrize(
    "text",
    [
        "subject,age,sex,weight\nZoë,41,F,62.5\n007,30,M,80",
        "\ufeffHeads by age, sex and weight;;;\r\n\r\nID;Age (years);Gender;Weight [kg]\r\n"
        "Zoë;41;female;62,5\r\n;;;\r\n007;30;Male;80\r\n",
        'site,PatientWeight,PatientSex,PatientAge,PatientID\n"a, b","62,5",F,041Y,Zoë\nc, 80 kg , m ,030Y, 007\n',
        "\tage_months\tsex (m/f)\tbody weight\nZoë\t492\tw\t62.5\n007\t360\tm\t80\n",
    ],
)
def test_a_table_as_people_save_it_gives_the_clean_values(tmp_path, text):
    assert read(tmp_path, text) == CLEAN


def test_pounds_and_blanks(tmp_path):
    rows = read(tmp_path, "name;weight (lb)\na;220,5\nb;n/a\nc\n")
    assert rows["a"] == {"weight": pytest.approx(100, abs=0.1)}
    assert math.isnan(rows["b"]["weight"])
    assert math.isnan(rows["c"]["weight"])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a,41,F\n", "no line names its columns"),
        ("subject,sex\na,1\n", "line 2, a: the sex '1' is not female or male"),
        ("subject,weight\na,62,5\n", "line 2 has 3 columns, not 2"),
        ("subject,weight\na,62500\n", "not between 2 and 400 kg"),
        ("subject,weight (st)\na,9\n", "unknown unit"),
        ("subject,age\na,40-50\n", "not a number of years"),
        ("subject,age\na,4\na,5\n", "line 3 repeats a"),
        ("age,sex\n4,f\n", "no column of subjects"),
    ],
)
def test_what_is_ambiguous_is_named(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        read(tmp_path, text)
