"""Each file in `files/` stands for a way in which real tables differ from clean ones."""

import pytest

from em.data import AmbiguousTable, count_coin_outcomes, read_table, select_columns
from em.errors import DataError
from tests.data.helpers import CLEAN, FILES, get_cells, has_note, read_content

NUMBERS = list(CLEAN.values())


@pytest.mark.parametrize("name", ["clean.csv", "unicode_text.txt", "spaces.dat"])
def test_plain_files_have_no_notes(name):
    table = read_table(FILES / name)
    assert (get_cells(table), table.notes) == (CLEAN, ())


def test_german_excel():
    table = read_table(FILES / "german_excel.csv")
    assert get_cells(table) == dict(zip(["Größe", "Gewicht"], NUMBERS, strict=True))


def test_code_page_affects_names_but_not_numbers():
    assert list(get_cells(read_table(FILES / "russian_excel.csv")).values()) == NUMBERS
    table = read_table(FILES / "russian_excel.csv", code_page="cp1251")
    assert get_cells(table) == dict(zip(["Рост", "Вес"], NUMBERS, strict=True))


def test_title_and_total_rows_are_excluded_with_notes():
    table = read_table(FILES / "title_and_total.csv")
    assert get_cells(table) == CLEAN
    assert has_note(table, "Clinic survey", "Exported 3 March")
    assert has_note(table, "row 12", "Total")


def test_no_header():
    table = read_table(FILES / "no_header_decimal_comma.csv")
    assert get_cells(table) == dict(zip(["Column 1", "Column 2"], NUMBERS, strict=True))


def test_an_unnamed_first_column_is_a_row_label():
    table = read_table(FILES / "blank_first_header.csv")
    assert get_cells(table) == {"Row": [1, 2, 3, 4, 5, 6], **CLEAN}
    assert select_columns(table, "clusters").columns == ("height", "weight")


def test_data_sheet_is_selected_and_error_cell_is_reported():
    table = read_table(FILES / "notes_first_and_errors.xlsx")
    assert table.reading.sheet == "Data"
    assert get_cells(table) == CLEAN | {"weight": [65.2, 80.75, None, 58.0, 91.6, 70.35]}
    assert has_note(table, "#DIV/0!", "weight", "row 6")


def test_one_column_of_decimal_commas():
    assert get_cells(read_table(FILES / "one_column_decimal_comma.csv")) == {
        "Länge": CLEAN["height"]
    }


def test_empty_lines_in_one_column_are_missing_values():
    table = read_table(FILES / "one_column_gaps.csv")
    assert get_cells(table) == {"height": [170.5, None, 158.25, 165.1, None, 174.8]}


def test_three_decimals_are_not_thousands():
    table = read_table(FILES / "three_decimals.csv")
    assert get_cells(table) == {"a": [0.512, 1.347, 0.209], "b": [3.4, 5, 1.118]}


def test_ambiguous_decimal_mark_raises():
    with pytest.raises(DataError, match=r"3\.750.*decimal=") as caught:
        read_table(FILES / "ambiguous_mark.csv")
    assert isinstance(caught.value, AmbiguousTable)
    assert get_cells(read_table(FILES / "ambiguous_mark.csv", decimal="."))["mass"][0] == 3.75
    assert get_cells(read_table(FILES / "ambiguous_mark.csv", decimal=","))["mass"][0] == 3750
    assert get_cells(read_content("id,mass\n1,3.750\n2,4.200\n"))["mass"] == [3.75, 4.2]


def test_years_as_names():
    frame = read_table(FILES / "years_as_headers.csv").frame
    assert (len(frame), list(frame)) == (3, ["region", "2021", "2022"])


def test_formatted_numbers():
    table = read_table(FILES / "formatted_numbers.csv")
    assert get_cells(table) == {
        "share": [37, 8.5, 61],
        "sales": [12480300, 904112, 3007650],
        "price": [4.5, 12, 1020.25],
    }
    assert has_note(table, "share", "%")


def test_missing_words_and_suspected_code():
    table = read_table(FILES / "gap_spellings.csv")
    assert table.frame.isna().sum().sum() == 5
    assert table.suspected_codes == {"height": (-99,), "weight": (-99,)}
    for missing in ([-99], ["-99"], [("height", -99), ("weight", "-99")]):
        again = read_table(FILES / "gap_spellings.csv", missing=missing)
        assert again.frame.isna().sum().sum() == 7
        assert not again.suspected_codes


def test_unparsed_cell_is_reported_and_preserved():
    table = read_table(FILES / "stray_text.csv")
    assert table.kinds["weight"] == "measurement"
    assert get_cells(table)["weight"][2] is None
    assert has_note(table, "<50", "row 3", "row 4 of the file")
    assert table.original["weight"].tolist() == [65.2, 80.75, "<50", 58, 91.6, 70.35]


@pytest.mark.parametrize(
    ("name", "heads", "tosses"),
    [("tosses_no_header.txt", [5, 0, 9, 8], 10), ("toss_digits.csv", [3, 1, 6, 2], 7)],
)
def test_toss_sequences(name, heads, tosses):
    table = read_table(FILES / name)
    counts = count_coin_outcomes(table.frame, select_columns(table, "coins").coins).frame
    assert counts.to_numpy().tolist() == [[count, tosses] for count in heads]


def test_column_names_are_preserved():
    names = ["=1+1", "**bold** <b>x</b>", "%{y} `q`", "![a](a.png)", "№"]
    assert list(read_table(FILES / "names_are_text.csv").frame) == names
