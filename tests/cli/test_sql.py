import csv
import io
import json
import sys

import pytest

from pipeline.cli.main import main
from pipeline.settings.root import Settings
from pipeline.store.open import open_store
from tests.store.samples import attempt, failure

FILE = '\\\\files1\\new\t\x1b[2J,"x"\n'
QUERY = "SELECT file, failed_at, started, seconds_lost, ran, logs FROM attempts ORDER BY id"


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """It stays open, as under `watch`."""
    path = tmp_path_factory.mktemp("store")
    with open_store(Settings(), path, write=True) as store:
        store.write([failure("p", file=FILE), attempt("p", "a2")], 1)
        yield path


@pytest.fixture
def sql(directory, capsys):
    def run(*words, status=0):
        assert main(["sql", "--store", str(directory), *words]) == status
        return capsys.readouterr()[bool(status)]

    return run


def test_piped_rows_are_bare(sql):
    assert [line.split("\t") for line in sql(QUERY).splitlines()] == [
        [
            r'\\files1\new\t\x1b[2J,"x"\n',
            "2024-05-31 12:00:02.250",
            "2024-05-31 12:00:00",
            "3",
            "false",
            '["shadow", "starter"]',
        ],
        [r"\N", r"\N", "2024-05-31 12:00:00", "0", r"\N", "[]"],
    ]


def test_csv_and_json_are_exact(sql):
    assert [row["file"] for row in csv.DictReader(io.StringIO(sql("--csv", QUERY)))] == [FILE, ""]
    first, second = json.loads(sql("--json", QUERY))
    assert (first["file"], first["started"], first["ran"], second["file"]) == (
        FILE,
        "2024-05-31T12:00:00Z",
        False,
        None,
    )


def test_csv_starts_no_formula_with_text(sql):
    query = "SELECT '=1+1' AS a, ' @x' AS b, '-2' AS c, 'a;+b' AS d, 'a-b=c' AS e, -2 AS f, -0.5 AS g"
    assert sql("--csv", query).splitlines()[1] == "'=1+1,' @x,'-2,a;'+b,a-b=c,-2,-0.5"


def test_a_terminal_gets_a_table(sql, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert sql("SELECT job, shadow_pid FROM attempts ORDER BY id").splitlines() == [
        "job      shadow_pid",
        "-----  ------------",
        "12.0           4100",
        "NULL           NULL",
        "2 rows",
    ]
    assert "\x1b" not in sql(QUERY) + sql("--csv", QUERY) + sql("--json", QUERY)
    assert sql("SELECT number FROM numbers(10000000000)").endswith("The first 1,000 rows; pipe the output for all.\n")


def test_no_rows(sql):
    query = "SELECT job FROM attempts WHERE false"
    assert [sql("--format", name, query).split() for name in ("tsv", "csv", "json", "table")] == [
        [],
        ["job"],
        ["[]"],
        ["job", "-----", "0", "rows"],
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_parameters_and_standard_input(sql, monkeypatch, encoding):
    query = "\ufeffSELECT id\r\nFROM attempts WHERE file = {file:String} AND shadow_pid = {pid:Int64};\r\n"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(query.encode(encoding))))
    assert sql("-", "--param", f"file={FILE}", "--param", "pid=4100") == "a1\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["SELECT jobb FROM attempts"], "Maybe you meant: ['job']"),
        (["TRUNCATE TABLE stored_attempts"], "read-only"),
        (["SELECT 1", "--param", "x"], "NAME=VALUE"),
        (["SELECT " + "1" * 300_000], "longer than 262,144 bytes"),
    ],
)
def test_a_mistake_gets_one_line(sql, words, message):
    (line,) = sql(*words, status=1).splitlines()
    assert message in line
