import bz2
import csv
import datetime
import gzip
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from covey.errors import InputError
from covey.sources import parquet, text
from tests.pipelines.tables import read, saved

CLEAN = "id,city,amount,paid\n1,Zürich,1234.5,true\n2,NA,-0.25,false\n3,Málaga,,true\n4,Oslo,7,false\n"
EXPECTED = {
    "id": [1, 2, 3, 4],
    "city": ["Zürich", "NA", "Málaga", "Oslo"],
    "amount": [1234.5, -0.25, None, 7],
    "paid": [True, False, True, False],
}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


SPELLINGS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": EUROPEAN,
    "dots between thousands": EUROPEAN.replace("1234", "1.234"),
    "commas between thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "currency": CLEAN.replace("1234.5", "$1234.50").replace("-0.25", "($0.25)").replace(",7,", ",$7,"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows code page": EUROPEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("\n3", "\n\n,,,\n  \n3") + ",,,\n\n",
    "title": "Payments, first quarter\nExported by the shop\n\n" + CLEAN,
    "padded title": "Payments;;;\n;;;\n" + EUROPEAN,
    "excel's hint": "sep=;\n" + EUROPEAN,
    "stray spaces": CLEAN.replace(",", " , "),
    "letter case": CLEAN.replace("id,city", " ID,City ").replace("true", "TRUE").replace("false", "False"),
    "usual null": CLEAN.replace(",,", ",N/A,"),
    "all quoted": "\n".join(",".join(f'"{c}"' for c in line.split(",")) for line in CLEAN.splitlines()),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_text_as_people_save_it_gives_the_clean_result(name):
    assert read(saved(SPELLINGS[name]), {"id": "id", "city": "auto"}) == EXPECTED


@pytest.mark.parametrize(("suffix", "compress"), [("gz", gzip.compress), ("bz2", bz2.compress)])
def test_compressed_text(suffix, compress):
    assert read(saved(compress(CLEAN.encode()), f"data.csv.{suffix}")) == EXPECTED


@pytest.mark.parametrize("content", ["1.5\t2\n3\t4\n5\t6\n", "  1.5   2\n  3  4\n 5  6\n", "1,5;2\n3;4\n5;6\n"])
def test_numbers_without_a_header_lose_no_row(content):
    assert read(saved(content, "points.txt")) == {"column_1": [1.5, 3, 5], "column_2": [2, 4, 6]}


def test_numbers_as_names():
    assert read(saved("0,1\n0.5,1.5\n2.5,3.5\n")) == {"0": [0.5, 2.5], "1": [1.5, 3.5]}
    body = "".join(f"k{i},{i}.25,0.{i}1,7.5\n" for i in range(30))
    assert list(read(saved(f"place,2020,2010,2000\n{body}"))) == ["place", "2020", "2010", "2000"]
    assert list(read(saved("# x y\n1.5 2\n3 4\n"))) == ["x", "y"]
    assert len(read(saved(f"k,0,0,7\n{body}"))["column_1"]) == 31
    with pytest.raises(InputError, match=r"may be names or data. Set input.header"):
        read(saved(f"sample,400,410,420\n{body}"))


def test_a_separator_within_cells_is_not_the_files():
    assert read(saved("a,b\n" + "x|y|0,3\n" * 30)) == {"a": ["x|y|0"] * 30, "b": [3] * 30}


@pytest.mark.parametrize("start", [0, 900])
def test_leading_zeros_mean_the_same_wherever_they_stand(start):
    def column(cells):
        rows = [str(10_000 + i) for i in range(1000)]
        rows[start : start + len(cells)] = cells
        return read(saved("x,y\n" + "".join(f"{cell},1\n" for cell in rows)))["x"][start]

    assert (column(["02134"] * 80), column(["007"])) == ("02134", 7)
    with pytest.raises(InputError, match='holds "02134", so it may hold codes'):
        column(["02134"])


def test_an_archive_of_several_files_is_refused():
    with zipfile.ZipFile("t.csv.zip", "w") as archive:
        for name in ("__MACOSX/._a.csv", "a.csv"):
            archive.writestr(name, CLEAN)
    assert read("t.csv.zip") == EXPECTED
    with zipfile.ZipFile("t.csv.zip", "a") as archive:
        archive.writestr("b.csv", CLEAN)
    with pytest.raises(InputError, match=r"2 files \(a.csv, b.csv\)"):
        read("t.csv.zip")


def test_json_ids_are_neither_dates_nor_rounded():
    row = {"when": "2024-01-01T10:00:00+02:00", "hash": 2**63 + 1, "x": 1}
    found = read(saved(json.dumps(row), "t.jsonl"), {"when": "id", "hash": "id"})
    assert found == {name: [value] for name, value in row.items()}


def test_an_empty_parquet_column_takes_the_other_files_type():
    pq.write_table(pa.table({"c": ["a"], "code": [7]}), saved(b"", "t/1.parquet"))
    pq.write_table(pa.table({"c": pa.array([None], pa.float64()), "code": [1e12]}), "t/2.parquet")
    assert read("t", {"code": "category"}) == {"c": ["a", None], "code": ["7", "1000000000000"]}
    with pytest.raises(InputError, match=r"3.parquet can't be read"):
        read(Path(saved(b"", "t/3.parquet")).parent)


@pytest.mark.parametrize(
    "spelt", ["2024-03-{}", "{}.03.2024", "03/{}/2024", "{}/03/24", "{} Mar 2024", "March {}, 2024"]
)
def test_dates_in_any_spelling(spelt):
    content = "when,x\n" + "".join(f'"{spelt.format(day)}",1\n' for day in ("04", "25"))
    assert read(saved(content), {"when": "date"})["when"] == [
        datetime.datetime(2024, 3, day) for day in (4, 25)
    ]


@pytest.mark.parametrize(
    ("content", "named", "message", "setting", "expected"),
    [
        (
            "x,y\n1,a\n\n2,a\nn.a.,b\n",
            {},
            r'line 5: column "x" holds "n.a.".*input.null_values',
            {"null_values": "n.a."},
            [1, 2, None],
        ),
        (
            'x,y\n"1,234",a\n"2,500",b\n',
            {},
            "decimals or thousands. Set input.decimal",
            {"decimal": "."},
            [1234, 2500],
        ),
        (
            "x;y\n1.234;a\n2.500;b\n",
            {},
            "decimals or thousands. Set input.decimal",
            {"decimal": ","},
            [1234, 2500],
        ),
        ("x\n1,5\n2,5\n3,5\n", {}, "one column with decimal commas", {"delimiter": ";"}, [1.5, 2.5, 3.5]),
        (
            "x,y\n01/02/2024,1\n",
            {"x": "date"},
            "input.date_format",
            {"date_format": "%d/%m/%Y"},
            [datetime.datetime(2024, 2, 1)],
        ),
    ],
)
def test_doubt_names_the_setting_that_settles_it(content, named, message, setting, expected):
    with pytest.raises(InputError, match=message):
        read(saved(content), named)
    assert read("data.csv", named, **setting)["x"] == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n9,1,2\n", "line 3: 2 cells, where the table has 3"),
        ('a,b\n1,x\n2,y\n3,z\n4,"open\n5,z\n', "never closed"),
        ("a,a\n1,2\n", 'two columns named "a"'),
        ("a,b\n", "has no rows"),
        ("", "has no rows"),
        ("a;b\n1,5;1\n2.5;1\n", "one decimal mark"),
        ("a,b\n5%,1\n6,2\n", "mixes units"),
        ("a,b\n$5,1\n€6,2\n", "mixes units"),
        (b"PAR1" + bytes(100), "not a text file"),
    ],
)
def test_bad_text_is_refused_with_its_cause(content, message):
    with pytest.raises(InputError, match=message):
        read(saved(content))


def test_ids_come_out_as_they_went_in():
    found = read(
        saved("big,zip,country,x\n9007199254740993,02134,NA,1\n,10001,FR,2\n"),
        dict.fromkeys(["big", "zip", "country"], "id"),
    )
    assert found == {
        "big": [9007199254740993, None],
        "zip": ["02134", "10001"],
        "country": ["NA", "FR"],
        "x": [1, 2],
    }


def test_null_values_spare_ids_and_categories_keep_their_spellings():
    content = f"id,version,account,grade,x\nNA,1.1,{10**19 + 1},1.0,NA\n-999,1.10,{10**19 + 2},NA,-999\n"
    named = {"id": "id"} | dict.fromkeys(["version", "account", "grade"], "category")
    found = read(saved(content), named, null_values=["NA", -999])
    assert (found["id"], found["version"], found["grade"]) == (["NA", "-999"], ["1.1", "1.10"], ["1", None])
    assert (len(set(found["account"])), found["x"]) == (2, [None, None])


def test_parquet_with_unusual_names_and_types():
    columns = {" a": [1], "a": [2], "": [3], "half": pa.array([np.float16(4)])}
    pq.write_table(pa.table(columns), "t.parquet")
    assert read("t.parquet", null_values=-999) == {" a": [1], "a": [2], "": [3], "half": [4]}


@pytest.fixture
def tiny_pieces(monkeypatch):
    for name in ("PIECE_BYTES", "_SMALLEST_PIECE"):
        monkeypatch.setattr(text, name, 700)


@pytest.mark.usefixtures("tiny_pieces")
def test_types_follow_the_whole_file_and_not_its_head():
    rows = [f"{i},{i},,plain" for i in range(300)] + [f"{i}.5,C{i},7,café" for i in range(400)]
    found = read(saved("\n".join(["late_float,code,late,word", *rows]).encode("cp1252")))
    assert (found["late_float"][299:301], found["code"][299:301]) == ([299, 0.5], ["299", "C0"])
    assert (found["late"][299:301], found["word"][-1]) == ([None, 7], "café")


@pytest.mark.usefixtures("tiny_pieces")
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.text('ab,;"\né ', max_size=30), min_size=1, max_size=20),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-16"]),
)
def test_any_cut_of_a_file_gives_what_was_written(notes, delimiter, encoding):
    rows = [(i, f"<{notes[i % len(notes)]}>", i / 7) for i in range(150)]
    content = io.StringIO()
    csv.writer(content, delimiter=delimiter).writerows([("n", "note", "x"), *rows])
    found = read(saved(content.getvalue().encode(encoding)), block_rows=40)
    assert list(zip(*found.values(), strict=True)) == rows


def test_parquet_files_of_differing_shape_in_hive_folders():
    tables = {
        "t/day=10/a.parquet": {"x": pa.array([3.5], pa.float32()), "id": pa.array([2**60 + 1]), "late": ["z"]},
        "t/day=2/a.parquet": {"ID": pa.array([1, None], pa.int32()), "x": [1, 2]},
    }
    for name, columns in tables.items():
        pq.write_table(pa.table(columns), saved(b"", name))
    saved(b"", "t/_SUCCESS")
    expected = {"id": [1, None, 2**60 + 1], "x": [1, 2, 3.5], "late": [None, None, "z"], "day": [2, 2, 10]}
    assert read("t", {"id": "id"}) == read("t/day=*/*.parquet", {"id": "id"}) == expected


def test_parquet_types_that_disagree_name_both_files():
    pq.write_table(pa.table({"x": [1]}), saved(b"", "t/1.parquet"))
    pq.write_table(pa.table({"x": ["a"]}), "t/2.parquet")
    with pytest.raises(InputError, match=r"int64 in .*1.parquet but string in .*2.parquet"):
        read("t")


@pytest.mark.parametrize("largest", [100, 10**6])
def test_a_large_row_group_is_split(largest, monkeypatch):
    monkeypatch.setattr(parquet, "_LARGEST_GROUP_VALUES", largest)
    columns = {"x": [*range(499), -999], "v": [[i, 0.5] for i in range(500)]}
    pq.write_table(pa.table(columns), "t.parquet")
    assert read("t.parquet", block_rows=64, null_values=-999) == columns | {"x": [*range(499), None]}


@pytest.mark.usefixtures("tiny_pieces")
def test_json_lines():
    rows = [{"id": 2**60 + i, "x": i, "v": [1, i]} for i in range(60)] + [{"id": None, "x": 0.5, "late": "a"}]
    found = read(saved("\n".join(map(json.dumps, rows)) + "\n\n", "t.jsonl"))
    assert found == {name: [row.get(name) for row in rows] for name in ("id", "x", "v", "late")}


def test_json_text_is_read_as_delimited_text_is():
    rows = [{"id": "1", "x": "1.5", "y": float("nan"), "day": "25/03/2024", "word": 'a "NaN"'}, {"y": 2}]
    found = read(saved("\n".join(map(json.dumps, rows)), "t.jsonl"), {"id": "id"})
    assert [column[0] for column in found.values()] == [
        "1",
        1.5,
        None,
        datetime.datetime(2024, 3, 25),
        'a "NaN"',
    ]


@pytest.mark.usefixtures("tiny_pieces")
@pytest.mark.parametrize("rows", [3, 400])
def test_a_row_of_totals_is_never_taken_for_data_unasked(rows):
    saved("name,x\n" + "a,1\n" * rows + f"TOTAL,{rows}\n,\n")
    with pytest.raises(InputError, match=r"row of totals. Set input.skip_footer"):
        read("data.csv")
    assert [sum(read("data.csv", skip_footer=lines)["x"]) for lines in (0, 1, 2)] == [2 * rows, rows, rows - 1]


def test_a_spreadsheet():
    book = openpyxl.Workbook()
    for row in (["Payments"], [], list(EXPECTED), *zip(*EXPECTED.values(), strict=True)):
        book.active.append(row)
    book.save("t.xlsx")
    assert read("t.xlsx") == EXPECTED
    book.create_sheet("Notes").append(["hello", "there"])
    book.save("t.xlsx")
    with pytest.raises(InputError, match=r"Sheet, Notes. Set input.sheet"):
        read("t.xlsx")
    assert read("t.xlsx", sheet="sheet") == EXPECTED


@pytest.mark.parametrize("order", "CF")
def test_npy(order):
    x = np.arange(700.0).reshape(10, 70)
    np.save("narrow.npy", np.array(x[:, :2], order=order))
    np.save("wide.npy", np.array(x, ">f4", order=order))
    assert read("narrow.npy") == {"column_1": x[:, 0].tolist(), "column_2": x[:, 1].tolist()}
    assert read("wide.npy", block_rows=3) == {"vector": x.tolist()}


def test_pickled_npy_and_damaged_files_are_refused():
    np.save("t.npy", np.array([{}], object))
    with pytest.raises(InputError, match="Save real numbers"):
        read("t.npy")
    for name in ("t.parquet", "t.xlsx", "t.csv.gz", "t.jsonl"):
        with pytest.raises(InputError, match=f"{name} can't be read|Can't read .*{name}"):
            read(saved("not what it says\n", name))


def test_too_many_columns_and_settings_for_another_format():
    with pytest.raises(InputError, match="25,001 columns; the limit is 25,000"):
        read(saved("\n".join([",".join("1" * 25_001)] * 2)))
    with pytest.raises(InputError, match=r"input.sheet is for xlsx"):
        read(saved(CLEAN), sheet="a")
