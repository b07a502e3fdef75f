"""Text files as people save and type them."""

import pytest

from em.data import AmbiguousTable
from em.errors import DataError
from tests.data.helpers import get_cells, has_note, read_content

AB = {"a": [1.5, 3.5, 5.5], "b": [2, 4, 7]}
BODY = "1.5,2\n3.5,4\n5.5,7\n"
NAMED = {"name": ["Ann", "Bo", "Cy"], "score": [1.5, 3.5, 6.5]}
NAMED_BODY = "Ann,1.5\nBo,3.5\nCy,6.5\n"
NUMBERED = {"Column 1": AB["a"], "Column 2": AB["b"]}


@pytest.mark.parametrize(
    "content",
    [
        "a,b\r" + BODY.replace("\n", "\r"),
        "a,b\r\r\n" + BODY.replace("\n", "\r\r\n"),
        "\ufeffa,b\n" + BODY,
        "\n\na,b\n\n" + BODY + "\n\n,\n",
        "a,b,\n1.5,2,\n3.5,4,\n5.5,7,\n",
        "a,b\n1.5,2,\n3.5,4,\n5.5,7,\n",
        ",a,,b\n,1.5,,2\n,3.5,,4\n,5.5,,7\n",
        'a, "b"\n1.5, "2"\n3.5, "4"\n5.5, "7"\n',
        "sep=;\na;b\n1,5;2\n3,5;4\n5,5;7\n",
        "a|b\n1.5|2\n3.5|4\n5.5|7\n",
        "| a | b |\n|---|---|\n| 1.5 | 2 |\n| 3.5 | 4 |\n| 5.5 | 7 |\n",
        "```csv\na,b\n" + BODY + "```\n",
        "a b\n1,5 2\n3,5 4\n5,5 7\n",
        "# made by hand\n# a b\n1.5 2\n3.5 4\n5.5 7\n",
        "  a    b\n-----  ---\n  1.5  2  \n  3.5  4\n  5.5  7\n",
        "Clinic survey of 2024\n\na b\n1.5 2\n3.5 4\n5.5 7\n",
        "Survey, March\na;b\n1,5;2\n3,5;4\n5,5;7\n",
        "A remark\n" * 8 + "a;b\n1,5;2\n3,5;4\n5,5;7\n",
        "Survey,March\na,b\n" + BODY,
        "2024\na,b\n" + BODY,
        "Year,2024\nRows,3\n\na,b\n" + BODY,
        "Year:,2024\na,b\n" + BODY,
        "a,b\ncm,kg\n" + BODY,
        "Size,\na,b\n" + BODY,
        "a,b\n1.5,2\na,b\n3.5,4\n# checked\n5.5,7\n",
        "a,b\n" + BODY + "Total,13\n",
        "a,b\n" + BODY + "10.5,13\n",
        "a,b\n" + BODY + "\nMean,4.33\nSD,2.5\n",
        "a,b\n" + BODY + "\nSource: the clinic, 2024\n",
        "a,b\n" + BODY + "(3 rows affected)\n",
        "a,b\n１．５,2\n3.5,4\n5.5,7\n",
        "a,b\n1.5e0,+2\n35E-1,4.0\n5.5,'7\n",
        "a;b\n1,5;2\n3.5;4\n5,5;7\n",
        "a,b\n1.5 kg,2 €\n3.5kg,4 €\n5.5,€7\n",
    ],
)
def test_formatting_does_not_change_values(content):
    assert get_cells(read_content(content)) == AB


@pytest.mark.parametrize(
    "content",
    [
        "name,score\n" + NAMED_BODY + "Total,11.5\n",
        "name,score\nTotal,11.5\n" + NAMED_BODY,
        "name,score\nAnn,1.5\nBo,3.5\nSubtotal,5\nCy,6.5\nSubtotal,6.5\nGrand total,11.5\n",
        "name,score\n" + NAMED_BODY + "Average,3.83\n",
        "name,score\n" + NAMED_BODY + "\nScores are provisional\n",
        "Study,Alpha\nYear,2024\n\nname,score\n" + NAMED_BODY,
        "Study,Alpha\n\nname,score\n" + NAMED_BODY,
    ],
)
def test_summary_and_remark_rows_are_excluded(content):
    table = read_content(content)
    assert get_cells(table) == NAMED
    assert has_note(table, "Left out")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (BODY, NUMBERED),
        ("```csv\n" + BODY + "```", NUMBERED),
        ("Clinic survey\n" + BODY, NUMBERED),
        ("NA,2\n3.5,4\n5.5,7\n", NUMBERED | {"Column 1": [None, 3.5, 5.5]}),
        (",2\n3.5,4\n5.5,7\n", NUMBERED | {"Column 1": [None, 3.5, 5.5]}),
        ("Ann,1.5\nBo,3.5\nCy,6.5\n", dict(zip(NUMBERED, NAMED.values(), strict=True))),
        (
            "1;2;3\n4;5;5\n2;1;3\n",
            {"Column 1": [1, 4, 2], "Column 2": [2, 5, 1], "Column 3": [3, 5, 3]},
        ),
        ("a,a,,a (2)\n1,2,3,4\n", {"a": [1], "a (3)": [2], "Column 3": [3], "a (2)": [4]}),
        ('"a\nb",c\n1,2\n3,5\n', {"a b": [1, 3], "c": [2, 5]}),
        ('"a" "b"\n"1" 1.5 2\n"2" 3.5 4\n"3" 5.5 7\n', {"Row": [1, 2, 3], **AB}),
        ("id,2021,2022\n1,5,6\n2,7,9\n", {"id": [1, 2], "2021": [5, 7], "2022": [6, 9]}),
        ("0,1,2\n0.5,1.5,2.5\n3.5,4.5,5.5\n", {"0": [0.5, 3.5], "1": [1.5, 4.5], "2": [2.5, 5.5]}),
        ("0,1\n0.5,1.5\n3.5,4.5\n", {"0": [0.5, 3.5], "1": [1.5, 4.5]}),
        (",0,1\n0,5,6\n1,7,9\n", {"Row": [0, 1], "0": [5, 7], "1": [6, 9]}),
        ("who,1,2,3\nAnn,4,5,2\n", {"who": ["Ann"], "1": [4], "2": [5], "3": [2]}),
        ("Q1,Q2,Q3\nHow good,How new,How big\n4,5,2\n", {"Q1": [4], "Q2": [5], "Q3": [2]}),
        ("run\n1101\n1011\n1110\n", {"run": ["1101", "1011", "1110"]}),
        ("HT,WT\n170,65\n180,80\n", {"HT": [170, 180], "WT": [65, 80]}),
        ("m,s\n1,2\n3,5\n", {"m": [1, 3], "s": [2, 5]}),
        ("Length, cm;Mass, kg\n1,5;2\n3,5;4\n", {"Length, cm": [1.5, 3.5], "Mass, kg": [2, 4]}),
        ("q,r\nyes,no\nno,no\n", {"q": ["yes", "no"], "r": ["no", "no"]}),
        (
            "yes,no\nno,no\nyes,yes\n",
            {"Column 1": ["yes", "no", "yes"], "Column 2": ["no", "no", "yes"]},
        ),
        ("name,score\nAnn,absent\nBo,3.5\nCy,6.5\n", NAMED | {"score": [None, 3.5, 6.5]}),
        ("name,score\nAnn,1.5\nBo,3.5\nCy,\n", NAMED | {"score": [1.5, 3.5, None]}),
        ("name,score\nAnn,\nBo,3.5\nCy,6.5\n", NAMED | {"score": [None, 3.5, 6.5]}),
        ("a,b\n1.5\n3.5,4\n5.5,7\n", AB | {"b": [None, 4, 7]}),
        ("a,b\nNA,NA\n3.5,4\nNA,NA\n", {"a": [None, 3.5, None], "b": [None, 4, None]}),
        (
            "a,b,c\n1,,\n,2,\n,,3\n4,5,6\n",
            {"a": [1, None, None, 4], "b": [None, 2, None, 5], "c": [None, None, 3, 6]},
        ),
        ("x\n#DIV/0!\n1\n2\n4\n", {"x": [None, 1, 2, 4]}),
        ("x\nabout 1.5\n1\n2\n4\n", {"x": [None, 1, 2, 4]}),
        ('x\n\n1\n2\n""\n', {"x": [None, 1, 2, None]}),
        ("body mass\n1 234,5\n12 000\n980\n", {"body mass": [1234.5, 12000, 980]}),
        ("x\n1,234.5\n12,000\n980\n", {"x": [1234.5, 12000, 980]}),
        ("x\n1,5\n2\n3\n4\n5\n6\n", {"x": [1.5, 2, 3, 4, 5, 6]}),
        ("a,b\n5,10\n9,10\n", {"a": [5, 9], "b": [10, 10]}),
        ("a, b\n5,10\n9,10\n", {"a": [5, 9], "b": [10, 10]}),
        ("a b\n170 652\n182 807\n", {"a": [170, 182], "b": [652, 807]}),
        ("city\nNew York\nLos Angeles\n", {"city": ["New York", "Los Angeles"]}),
        ("run\nH T T\nT T H\n", {"run": ["H T T", "T T H"]}),
        (
            "city   size\nNew York   8\nOslo   1\nSan Jose   2\n",
            {"city": ["New York", "Oslo", "San Jose"], "size": [8, 1, 2]},
        ),
        ("tags,n\nx;y;z,1\nx;z;w,2\n", {"tags": ["x;y;z", "x;z;w"], "n": [1, 2]}),
        ("a;b\n0,5;3.750\n0,25;4.200\n", {"a": [0.5, 0.25], "b": [3750, 4200]}),
        ("a\n1'234.5\n12,34,567\n(3.5)\n−2\n4-\n", {"a": [1234.5, 1234567, -3.5, -2, -4]}),
        ("a\n37%\n45%\n0.4\n", {"a": [37, 45, None]}),
        ("a\n$5\n$6\n€4\n", {"a": [5, 6, None]}),
        ("a\n170\n180\n175\n6 ft\n", {"a": [170, 180, 175, None]}),
        ("heads\n05\n09\n10\n", {"heads": [5, 9, 10]}),
        ("obs,x\n1.5,1\n2.25,2\n", {"obs": [1.5, 2.25], "x": [1, 2]}),
        (
            "dose,x\n1,1\nmax,2\n2,3\n3,4\nmax,5\n",
            {"dose": [1, None, 2, 3, None], "x": [1, 2, 3, 4, 5]},
        ),
        ("code,x\n007,1\n12,2\n", {"code": ["007", "12"], "x": [1, 2]}),
        ('z,x\n="007",1\n="012",2\n', {"z": ["007", "012"], "x": [1, 2]}),
        (
            "z,x\n12345678901234567891,1\n12345678901234567892,2\n",
            {"z": ["12345678901234567891", "12345678901234567892"], "x": [1, 2]},
        ),
        ("id,x\n1.10,1\n1.1,2\n12E3,4\n", {"id": ["1.10", "1.1", "12E3"], "x": [1, 2, 4]}),
        ("d;x\n01.02.2024;1\n02.02.2024;2\n", {"d": ["01.02.2024", "02.02.2024"], "x": [1, 2]}),
        ("land,x\nNA,1\nNO,2\n", {"land": ["NA", "NO"], "x": [1, 2]}),
        ("pain,x\nnone,1\nmild,2\nN/A,4\n", {"pain": ["none", "mild", None], "x": [1, 2, 4]}),
        ("q\nyes\nYes\nyes\nno\nno\nNO.\n", {"q": ["yes", "yes", "yes", "no", "no", "no"]}),
        ("gene,x\nAa,1\naa,2\nAA,4\n", {"gene": ["Aa", "aa", "AA"], "x": [1, 2, 4]}),
        ("firm,x\nShell,3\nTotal,5\nBP,4\n", {"firm": ["Shell", "Total", "BP"], "x": [3, 5, 4]}),
        (
            "grade,x\nGood,3\nPoor,9\nAverage,4\n",
            {"grade": ["Good", "Poor", "Average"], "x": [3, 9, 4]},
        ),
        ("x\n1\n2\n3\n", {"x": [1, 2, 3]}),
        ('note,x\n"one,\ntwo",1\n5" pipe,2\n', {"note": ["one,\ntwo", '5" pipe'], "x": [1, 2]}),
        (
            'address,x\n"Flat 2, Elm Road\nOslo, 0150",1\nnone,2\n',
            {"address": ["Flat 2, Elm Road\nOslo, 0150", "none"], "x": [1, 2]},
        ),
    ],
)
def test_cell_values(content, expected):
    assert get_cells(read_content(content)) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (" \n\n", "empty"),
        (",,\n,,\n", "empty"),
        ("a,b\n", "no rows"),
        (bytes(range(256)) * 4, "not text"),
        ("<html><table><tr><td>1</td></tr></table></html>", "web page"),
        (b"PK\x03\x04 and then nothing", "not a workbook"),
        (b"PAR1 and then PAR1", "Parquet file is damaged"),
        ("a,b\n1,2\n1,234,5\n3,4\n", "Row 3 of the file has 3 cells where 2"),
        ("a,b\n170,5,65,2\n182,0,80,7\n", "Row 2 of the file has 4 cells where 2"),
        ("a b c\n1 2 3\n4   6\n7 8 9\n", "Row 3 of the file has 2 cells where 3"),
        ('a,b\n1,2\n3,"4\n5,6\n7,8\n', "Row 3 .* quotation mark"),
        ('a,b\n1,2\n"3,4\n5,6\n7,8\n', "Row 3 .* quotation mark"),
        ('a,b\nx,1\n",2\n",3\ny,4\n', "Row 3 .* quotation mark"),
        ('a\n1\n"3\n5\n7\n', "Row 3 .* quotation mark"),
    ],
)
def test_error_names_the_cause(content, message):
    with pytest.raises(DataError, match=message):
        read_content(content)


@pytest.mark.parametrize(
    ("content", "option", "firsts"),
    [
        ("170,5\n182,25\n", "separator", {"": 170.5, ",": 170}),
        ("Length, cm\n170,5\n182,25\n", "separator", {"": 170.5, ",": 170}),
        ("a\tb\n1,234\t1\n2,500\t2\n", "decimal", {",": 1.234, ".": 1234}),
        ("a\n9.172\n12.350\n", "decimal", {".": 9.172, ",": 9172}),
    ],
)
def test_each_option_resolves_the_ambiguity(content, option, firsts):
    with pytest.raises(AmbiguousTable, match=f"{option}=") as caught:
        read_content(content)
    assert set(caught.value.readings) == set(firsts)
    for value, first in firsts.items():
        assert read_content(content, **{option: value}).frame.iloc[0, 0] == first


def test_the_header_row_can_be_set():
    assert get_cells(read_content("x,y\n1,2\n3,5\n", header_row=2)) == {"1": [3], "2": [5]}
    assert len(read_content("x,y\nu,v\n", header_row=0).frame) == 2
    with pytest.raises(DataError, match="header row"):
        read_content("x,y\n1,2\n", header_row=9)


def test_missing_code_can_apply_to_one_column():
    table = read_content("age,rating\n99,1\n40,99.0\n50,2\n", missing=[("rating", 99)])
    assert get_cells(table) == {"age": [99, 40, 50], "rating": [1, None, 2]}
    assert table.original["rating"].tolist() == [1, 99, 2]


def test_an_ordinary_99_is_not_suspected():
    assert read_content("x\n60\n75\n88\n99\n").suspected_codes == {}


def test_irregular_cells_past_the_sample_are_detected():
    rows = [f"{i},{i}.5,{i + 10}\n" for i in range(5000)]
    rows[4000:4002] = ["4000,<3,0042\n", "4001\n"]
    table = read_content("i,x,tag\n" + "".join(rows))
    assert table.frame["i"].tolist() == list(range(5000))
    assert table.original.iloc[4000].tolist() == [4000, "<3", "0042"]
    assert has_note(table, "row 4003", "missing from the end")


def test_one_leading_zero_keeps_column_numeric():
    table = read_content("height\n0170\n" + "181\n165\n" * 20)
    assert table.frame["height"][0] == 170
    assert table.original["height"][0] == "0170"


def test_frequent_word_keeps_column_numeric():
    table = read_content("lead\n" + "".join(f"{i}.5\nND\nND\n" for i in range(20)))
    assert table.frame["lead"].isna().sum() == 40
    assert has_note(table, "“ND” in row 2", "35 more")


def test_digest_depends_on_cells_and_options():
    digests = [
        read_content("a,b\n" + BODY),
        read_content("a,b\n" + BODY[:-2] + "8"),
        read_content("a,b\n" + BODY, missing=[7]),
    ]
    assert len({table.digest for table in digests}) == 3
    assert read_content("a,b\n" + BODY) == digests[0]
