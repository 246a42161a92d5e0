"""Files that a reader could get wrong without a word."""

import datetime
import gzip
import http.server
import threading
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from covey.errors import InputError
from covey.notes import collected_notes
from covey.sources import text
from covey.sources.dataset import as_given
from covey.sources.matrix import read_matrix
from tests.pipelines.tables import opened, read, saved


def lines(header, row, n=30):
    return header + "\n" + "".join(row(i) + "\n" for i in range(n))


@pytest.fixture
def tiny_pieces(monkeypatch):
    for name in ("PIECE_BYTES", "_SMALLEST_PIECE"):
        monkeypatch.setattr(text, name, 700)


@pytest.mark.parametrize("delimiter", ";\t")
@pytest.mark.parametrize("other", ["02.2026", "11.2026", "1.25"])
def test_another_columns_dots_never_turn_thousands_into_decimals(delimiter, other):
    saved(f"a;sum\n{other};608\n{other};1.492\n{other};4.038\n".replace(";", delimiter))
    with pytest.raises(InputError, match=r'line 3: column "sum" holds "1.492".*input.decimal'):
        read("data.csv")


def test_a_month_is_a_date():
    assert read(saved("month;sum\n01.2026;608\n12.2026;1.492\n"), decimal=",") == {
        "month": [datetime.datetime(2026, 1, 1), datetime.datetime(2026, 12, 1)],
        "sum": [608, 1492],
    }


def test_training_settles_only_what_the_cells_leave_open():
    with opened(saved("a\tb\tday\n3.519\t1,20\t25/03/2024\n"), {"day": "date"}) as dataset:
        asked = {"styles": dataset.styles}
    found = read(saved("a\tb\tday\n3.519\t1\t01/02/2024\n"), {"day": "date"}, asked=asked)
    assert found == {"a": [3519], "b": [1], "day": [datetime.datetime(2024, 2, 1)]}
    assert read(saved("a\tb\n3.519\t1.2\n"), asked=asked)["a"] == [3.519]


@pytest.mark.usefixtures("tiny_pieces")
@pytest.mark.parametrize("n", [20, 300])
@pytest.mark.parametrize(("name", "below"), [("", ""), ("Summe", "Mittel,7.5,3\nStand 2026,,\n")])
def test_totals_are_known_by_their_sums(n, name, below):
    rows = lines("id,a,b", lambda i: f"C{i},{i % 7}.25,{i % 5}", n)
    sums = f"{name},{sum(i % 7 + 0.25 for i in range(n))},{sum(i % 5 for i in range(n))}\n"
    skip = 1 + below.count("\n")
    with pytest.raises(InputError, match=rf"line {n + 2} holds the sums.*input.skip_footer to {skip} "):
        read(saved(rows + sums + below))
    assert len(read("data.csv", skip_footer=skip)["a"]) == n
    with pytest.raises(InputError, match="line 2 holds the sums"):
        read(saved(rows.replace("\n", f"\n{sums}", 1)))
    assert len(read(saved(rows + "big,5000.5,4000\n"))["a"]) == n + 1


def test_a_saved_index_is_read_only_if_it_is_named_or_holds_names():
    assert list(read(saved(",a\n1,0.5\n5,1.5\n"))) == ["a"]
    assert read("data.csv", {"column_1": "id"})["column_1"] == [1, 5]
    assert read(saved(",a\nOslo,0.5\nLima,1.5\n"))["column_1"] == ["Oslo", "Lima"]


@pytest.mark.parametrize("delimiter", ",\t")
def test_stray_quotes_never_swallow_rows(delimiter):
    names = {10: '"Big screen', 20: 'TV 42"'}
    saved(lines("id,a,name", lambda i: f"K{i},{i}.5,{names.get(i, 'x')}").replace(",", delimiter))
    with pytest.raises(InputError, match=r"line 12: a quote is never closed.*line 22.*input.quoted"):
        read("data.csv", {"a": "number"}, asked={"others": None})
    assert read("data.csv", quoted=False)["name"] == [names.get(i, "x") for i in range(30)]
    assert len(read("data.csv", quoted=True)["name"]) == 20
    assert read(saved('a,note\n1,"Hello\nyes, you"\n2,x\n'))["note"] == ["Hello\nyes, you", "x"]


@pytest.mark.usefixtures("tiny_pieces")
@pytest.mark.parametrize("compress", [False, True])
def test_an_inch_mark_leaves_a_file_in_small_pieces(compress):
    content = lines("a,name", lambda i: f"{i},{'15' + chr(34) + ' screen' if i == 3 else 'x'}", 2000).encode()
    with opened(saved(gzip.compress(content), "t.csv.gz") if compress else saved(content)) as dataset:
        assert dataset.n_rows == 2000 > 5 * max(piece.chunk.rows for piece in dataset.pieces)


@pytest.mark.parametrize("header", [None, True])
def test_r_leaves_a_cell_out_of_its_header(header):
    found = read(saved(lines('"a"\t"b"', lambda i: f'"r{i}"\t{i}.5\t2')), header=header)
    assert (list(found), len(found["a"]), found["a"][0]) == (["column_1", "a", "b"], 30, 0.5)
    saved(lines('"Sales"\t"2026"\nid\ta\tb', lambda i: f"r{i}\t1\t2"))
    assert list(read("data.csv", header=header)) == ["id", "a", "b"]


@pytest.mark.parametrize(
    ("encoding", "cells"),
    [
        ("gbk", ["北京", "上海", "广州"]),
        ("cp1251", ["Москва", "Казань", "Самара"]),
        ("koi8-r", ["Москва", "Казань", "Самара"]),
        ("cp1252", ["São Paulo", "Lima", "Bogotá"]),
        ("cp1252", ["Größe", "€ off", "Köln"]),
        *(
            ("cp1252", [word, "plain", "other"])
            for word in ("café", "£5 off", "Müller", "José", "it\u2019s", "25°C")
        ),
        ("utf-8", ["café", "plain", "other"]),
        ("cp1250", ["Łódź", "Kraków", "Gdańsk"]),
        ("cp866", ["Москва", "Казань", "Самара"]),
        ("utf-16-le", ["Zürich", "Lima", "Oslo"]),
    ],
)
def test_encodings(encoding, cells):
    content = lines("a,city", lambda i: f"{i},{cells[i % 3]}")
    assert read(saved(content.encode(encoding)))["city"] == cells * 10


@pytest.mark.parametrize("spelt", ["{} USD", "EUR {}", "{} kr", "R$ {}", "{}\xa0€"])
def test_a_currency_code_is_as_a_sign(spelt):
    assert read(saved(lines("a,b", lambda i: f"{spelt.format(i + 0.5)},INV {i}", 2))) == {
        "a": [0.5, 1.5],
        "b": ["INV 0", "INV 1"],
    }


def test_a_unit_in_each_cell_is_passed_over():
    found = read(saved('a,b,pack,net\n39.1 mm,"1,200.5 kg",1 l,4g\n40 mm,-3 kg,500 ml,5g\n'))
    assert found == {"a": [39.1, 40], "b": [1200.5, -3], "pack": ["1 l", "500 ml"], "net": ["4g", "5g"]}


@pytest.mark.parametrize("spelt", ["[0.1, -2e-1]", "[ 0.1 -0.2]", "{0.1,-0.2}"])
@pytest.mark.parametrize("want", ["auto", "label"])
def test_vectors_as_text(spelt, want):
    assert read(saved(f'n,v\n1,"{spelt}"\n2,\n'), {"v": want})["v"] == [[0.1, -0.2], None]


def test_whole_numbers_too_long_for_any_measurement_are_text():
    assert read(saved(lines("k,a", lambda i: f"{10**19 * 8 + i},1", 2)))["k"][1] == str(10**19 * 8 + 1)


def test_an_id_that_is_also_a_feature_keeps_its_spelling():
    with opened(saved("id,a\n00001,1\n00020,2\n"), {"id": "number"}, id="id") as dataset:
        (block,) = dataset.table(["id"], given=["id"]).blocks.collect()
    assert (block["id"].to_pylist(), as_given(block, ["id"]).to_pydict()) == (
        [1, 20],
        {"id": ["00001", "00020"]},
    )


@pytest.mark.parametrize("units", [",kg,cm", "-,[kg],-", "text,kg,%"])
def test_a_row_of_units_is_passed_over(units):
    with collected_notes(()) as notes:
        found = read(saved(lines(f"id,mass,height\n{units}", lambda i: f"K{i},{i}.5,{i}")))
    assert (len(found["id"]), found["mass"][0]) == (30, 0.5)
    assert "holds units" in notes[0]


@pytest.mark.parametrize("first", ["K,n.a.,n.a.", "K,heavy,", ",n.a.,"])
def test_a_first_row_with_odd_cells_is_no_row_of_units(first):
    with pytest.raises(InputError, match='line 2: column "mass"'):
        read(saved(lines(f"id,mass,height\n{first}", lambda i: f"K{i},{i}.5,{i}")))


def test_sparks_last_day():
    last = datetime.datetime(9999, 12, 31)
    pq.write_table(pa.table({"until": [last]}), "t.parquet", use_deprecated_int96_timestamps=True)
    assert read("t.parquet") == {"until": [last]}


def test_rounding_below_zero_in_a_distance_matrix():
    np.save("d.npy", [[-2e-16, 1], [1, 0]])
    with opened("d.npy") as dataset:
        assert read_matrix(dataset, [], "d.npy", None)[0]["distances"].to_pylist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize("files", [("a,b,c\n1,2,3\n", "a,b\n1,2\n"), ('{"a":1,"b":2,"c":3}', '{"a":1,"b":2}')])
def test_a_file_that_lacks_a_column_is_noted(files):
    for i, content in enumerate(files):
        saved(content, f"t/{i}.{'jsonl' if '{' in content else 'csv'}")
    saved("", "t/day_$folder$")
    with collected_notes(()) as notes:
        assert read("t")["c"] == [3, None]
    assert len(notes) == 1 and "lacks c, which count as missing" in notes[0]


@pytest.mark.parametrize("name", ["t.csv?raw=true", "t.csv.gz", "t.parquet?dl=1"])
def test_a_web_server_that_gives_neither_sizes_nor_ranges(name):
    saved(gzip.compress(Path(saved("a,b\n1,2\n", "t.csv")).read_bytes()), "t.csv.gz")
    pq.write_table(pa.table({"a": [1], "b": [2]}), "t.parquet")

    class Bare(http.server.SimpleHTTPRequestHandler):
        def send_header(self, keyword, value):
            if keyword != "Content-Length":
                super().send_header(keyword, value)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Bare) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            assert read(f"http://127.0.0.1:{server.server_port}/{name}") == {"a": [1], "b": [2]}
        finally:
            server.shutdown()


@pytest.mark.parametrize("dictionary", [False, True])
def test_long_text_counts_for_its_size(dictionary):
    table = pa.table({"a": range(300), "body": ["x" * 5000] * 300})
    pq.write_table(table, "t.parquet", use_dictionary=dictionary)
    with opened("t.parquet") as dataset:
        assert dataset.read_bytes(["body"]) >= 300 * 5000 > 100 * dataset.read_bytes(["a"])


def test_scratch_holds_only_the_wanted_columns():
    for path in (saved("a,email\n1,x@y\n"), saved('{"a":1,"email":"x@y"}', "t.jsonl")):
        with opened(path, {"a": "number"}, asked={"others": None}) as dataset:
            assert b"x@y" not in Path(dataset.pieces[0].chunk.spill).read_bytes()
        with opened(path) as dataset:
            dataset.forget_all_but(["a"])
            assert b"x@y" not in Path(dataset.pieces[0].chunk.spill).read_bytes()
            assert dataset.table(["a"]).blocks.collect()[0]["a"].to_pylist() == [1]


@pytest.mark.parametrize("dtype", ["float16", "int8"])
def test_narrow_vectors_stay_narrow(dtype):
    np.save("v.npy", np.ones((3, 64), dtype))
    with opened("v.npy") as dataset:
        assert dataset.schema.field("vector").type.value_type == pa.from_numpy_dtype(dtype)


def test_a_row_is_placed_on_its_line():
    saved("Sales\n\na,b\n1,x\n2,y\n", "t/1.csv")
    saved('a,b\n\n1,"x\ny"\n2,y\n', "t/2.csv")
    pq.write_table(pa.table({"a": [1], "b": ["x"]}), "t/3.parquet")
    with opened("t") as dataset:
        assert dataset.places([3, 1, 4]) == ["2.csv, line 5", "1.csv, line 5", "3.parquet, row 1"]


def test_a_sheets_numbers_are_numbers_whatever_its_text_says():
    book = openpyxl.Workbook()
    for row in (["real", "comma", "grouped"], [1.234, "1,5", "1.710"], [2.125, "2,25", "595"]):
        book.active.append(row)
    book.save("t.xlsx")
    assert read("t.xlsx", {"real": "auto"}, asked={"others": None}) == {"real": [1.234, 2.125]}
    assert read("t.xlsx", {"comma": "auto", "grouped": "auto"}, asked={"others": None})["grouped"] == [
        1710,
        595,
    ]
    with pytest.raises(InputError, match=r'"grouped" holds "1.710".*input.decimal'):
        read("t.xlsx")
