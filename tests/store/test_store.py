import random
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import msgspec
import pytest

from pipeline.errors import UserError
from schemas.records import Attempt, Delivery, Finding, HostStatus, Incident, Membership
from schemas.silence import Silence
from tests.store.samples import AWKWARD, DAY, NOON, at, attempt, batch, failure, incident

VIEWS = ["log_lines", "attempts", "incidents", "findings", "gaps", "hosts", "tickets", "silences"]


@pytest.fixture
def pool(unique_name):
    return unique_name


@pytest.fixture
def select(store, pool):
    def run(columns, view, condition="true"):
        sql = f"SELECT {columns} FROM {view} WHERE pool = {{pool:String}} AND {condition} ORDER BY ALL"
        return store.query(sql, {"pool": pool}).rows

    return run


def test_readers_give_back_whole_records(store, pool):
    failed = failure(pool, started=NOON + 0.123456)
    storm = incident(pool, sample=failed, evidence=("5 of 5",))
    gap = Finding(pool=pool, id="g", kind="gap", host="exec1", time=NOON, message="lost", start=10, end=30)
    host = HostStatus(pool=pool, host="exec1", daemons=("starter",), last_heard=NOON)
    ticket = Delivery(pool=pool, incident_id="i1", target="rt", state="open", updated=NOON, url="http://rt/1")
    store.write([failed, storm, gap, host, ticket], 1)
    assert list(store.attempts(pool=pool)) == [failed]
    assert store.incidents(pool=pool) == [storm]
    assert store.findings(pool=pool) == [gap]
    assert store.hosts(pool=pool) == [host]
    assert store.deliveries(pool=pool, incident="i1") == [ticket]


def test_views_show_fields_and_null_for_unknown(store, pool, select):
    store.write([failure(pool), attempt(pool, "a2"), batch(pool, [0], jobs=[""], pids=[0], texts=[AWKWARD])], 1)
    assert select("id, job, started, failed_at, outcome, file, ran, held, logs, incident_id", "attempts") == [
        ("a1", "12.0", at(NOON), at(NOON + 2.25), "failed", AWKWARD, False, False, ["shadow", "starter"], None),
        ("a2", None, at(NOON), None, "unknown", None, None, False, [], None),
    ]
    assert select("lines[1]", "attempts", "id = 'a1'") == [(("shadow", at(NOON + 2.25), AWKWARD, True),)]
    assert select("time, job, pid, slot, text", "log_lines") == [(at(NOON), None, None, None, AWKWARD)]


@pytest.mark.parametrize(
    ("kind", "view"),
    [
        (Attempt, "attempts"),
        (Incident, "incidents"),
        (Finding, "findings"),
        (HostStatus, "hosts"),
        (Delivery, "tickets"),
        (Silence, "silences"),
    ],
)
def test_every_field_is_a_column(store, kind, view):
    assert set(kind.__struct_fields__) - set(store.query(f"SELECT * FROM {view} WHERE false").columns) <= {"superseded"}


def test_every_column_has_a_comment(store):
    sql = "SELECT table, countIf(comment = '') FROM system.columns WHERE database = currentDatabase() GROUP BY table"
    bare = dict(store.query(sql).rows)
    assert [bare[view] for view in VIEWS] == [0] * len(VIEWS)


def test_directory_and_server_of_a_file(store, pool, select):
    expected = {
        r"\\Files1\tools\a.dll": (r"\\Files1\tools", r"\\files1"),
        r"\\?\UNC\files1\tools\a.dll": (r"\\?\UNC\files1\tools", r"\\files1"),
        "//files1/tools/a.dll": ("//files1/tools", r"\\files1"),
        r"\\?\C:\data\a": (r"\\?\C:\data", None),
        "https://user@Data.example.org:8443/x/y": ("https://user@Data.example.org:8443/x", "data.example.org"),
        "/data/in/a": ("/data/in", None),
        "a.txt": (None, None),
    }
    store.write([failure(pool, str(number), file=file) for number, file in enumerate(expected)], 1)
    assert {row[0]: row[1:] for row in select("file, directory, file_server", "attempts")} == expected


def test_higher_version_wins_and_then_the_later_item(store, pool, select):
    store.write([incident(pool, attempts=1), incident(pool, attempts=2)], 2**63 - 1)
    store.write([incident(pool, attempts=3)], 5)
    assert select("attempts", "incidents") == [(2,)]
    store.write([incident(pool, attempts=4)], 2**63 - 1)
    assert select("attempts", "incidents") == [(4,)]


def test_revised_attempts_show_once_in_any_order_of_writing(store, pool, select):
    rng = random.Random(1)
    best = {}
    for version in rng.choices(range(1, 6), k=10):
        revised = [
            attempt(
                pool,
                f"a{number}",
                NOON + rng.choice([0, 60, DAY, 400 * DAY]),
                execute_host=rng.choice([None, "exec1", "exec2"]),
                job=rng.choice([None, "1.0", "2.0"]),
                file=rng.choice([None, AWKWARD]),
                failed_at=rng.choice([None, NOON + 0.0005, NOON + 0.0004, NOON]),
                superseded=rng.random() < 0.2,
            )
            for number in rng.sample(range(30), 15)
        ]
        store.write(revised, version)
        best |= {a.id: (version, a) for a in revised if version >= best.get(a.id, (0,))[0]}
        shown = sorted((a.id, at(a.started), a.execute_host) for _, a in best.values() if not a.superseded)
        assert select("id, started, execute_host", "attempts") == shown
    for condition, field, value in (("job = '1.0'", "job", "1.0"), ("file LIKE '%tools%'", "file", AWKWARD)):
        matching = [(a.id,) for _, a in best.values() if not a.superseded and getattr(a, field) == value]
        assert select("id", "attempts", condition) == sorted(matching)
    at_noon = f"started = toDateTime({NOON}) AND execute_host = 'exec1'"
    assert select("id", "attempts", at_noon) == [row[:1] for row in shown if row[1:] == (at(NOON), "exec1")]


def test_a_filter_never_finds_an_old_version(store, pool, select):
    store.write([failure(pool, job="1.0", file="/old")], 1)
    store.write([attempt(pool, job="2.0", execute_host="exec1", outcome="completed")], 2)
    for condition in ("job = '1.0'", "file = '/old'", "outcome = 'failed'", "failed_at > toDateTime(0)"):
        assert select("id", "attempts", condition) == []


def test_repeated_lines_show_once_however_they_are_cut(store, pool, select):
    store.write([batch(pool, range(6)), batch(pool, range(4, 8))], 1)
    store.write([batch(pool, range(2, 10)), batch(pool, [], file_id="empty")], 1)
    assert select("offset", "log_lines") == [(number * 10,) for number in range(10)]


def test_lines_read_again_in_another_zone_move(store, pool, select):
    rng = random.Random(2)
    best = {}
    for version in rng.choices(range(1, 5), k=10):
        first, start = rng.randrange(12), NOON + rng.choice([0, 3600, 365 * DAY])
        stream, parsed = rng.choice([("ShadowLog", True), ("ShadowLog", False), ("ShadowLog:2", True)])
        varied = {"stream": stream, "parsed": [parsed] * 8, "jobs": [rng.choice(["", "1.0"])] * 8}
        store.write([batch(pool, range(first, first + 8), start, **varied)], version)
        for number in range(first, first + 8):
            if version >= best.get(number, (0,))[0]:
                best[number] = version, (number * 10, at(start + number), stream, parsed, f"line {number}")
        assert select("offset, time, stream, parsed, text", "log_lines") == sorted(row for _, row in best.values())


def test_attempts_follow_their_incident_through_a_merge(store, pool, select):
    members = [Membership(pool=pool, attempt_id=f"a{n}", incident_id=f"i{n}") for n in (1, 2, 3)]
    store.write([*(failure(pool, f"a{n}") for n in (1, 2, 3)), *members, incident(pool), incident(pool, "i2")], 1)
    store.write([failure(pool + "other"), incident(pool + "other", "i9", aliases=("i1",))], 1)
    store.write([incident(pool, aliases=("i2",)), incident(pool, "i2", state="merged")], 2)
    store.write([Membership(pool=pool, attempt_id="a3", incident_id=None)], 2)
    assert select("id, incident_id", "attempts") == [("a1", "i1"), ("a2", "i1"), ("a3", None)]
    assert select("id", "incidents") == [("i1",)]
    assert [found.id for found in store.incidents(pool=pool, id="i2")] == ["i1"]
    assert [found.id for found in store.attempts(pool=pool, incident="i2")] == ["a1", "a2"]


def test_readers_filter(store, pool):
    long_job = failure(pool, "long", NOON - DAY, job="7.0", failed_at=NOON + 5)
    store.write([long_job, failure(pool), failure(pool, "late", NOON + DAY, submit_host=AWKWARD), incident(pool)], 1)

    def ids(**filters):
        return [found.id for found in store.attempts(pool=pool, **filters)]

    assert ids(job="12.0") == ["a1", "late"]
    assert ids(job="12.0", submit_host=AWKWARD) == ["late"]
    assert ids(since=NOON, until=NOON + 10) == ["long", "a1"]
    assert ids(outcome="completed") == []
    assert len(store.incidents(pool=pool, since=NOON + 60)) == 1
    assert store.incidents(pool=pool, since=NOON + 61) == store.incidents(pool=pool, until=NOON - 1) == []


def test_values_that_do_not_fit_are_clamped(store, pool, select):
    lines = batch(pool, [0, 1], pids=[10**30, 7], times_ms=[-5, 10**25], texts=["bad \udcff", "\0\n"], host="h\udc80")
    for version in (1, 2):
        store.write([lines, failure(pool, started=-1e12, errno=10**30, ended=1e300, file="\udcff")], version)
    assert select("offset, host, pid, toYear(time), text", "log_lines") == [
        (0, "h?", 2**63 - 1, 1970, "bad ?"),
        (10, "h?", 7, 2106, "\0\n"),
    ]
    assert select("toYear(started), toYear(ended), errno, file", "attempts") == [(1970, 2106, 2**63 - 1, "?")]


def test_years_of_logs_in_one_write(store, pool, select):
    store.write([batch(pool, range(120), times_ms=[round((NOON + day * DAY) * 1000) for day in range(120)])], 1)
    assert select("count()", "log_lines") == [(120,)]


def test_a_later_silence_replaces_the_earlier(store, pool):
    silence = Silence(id=pool, starts=NOON, ends=NOON + DAY, updated=NOON, key=AWKWARD)
    ended = msgspec.structs.replace(silence, ends=NOON + 5, updated=NOON + 5)
    store.add_silence(ended)
    store.add_silence(silence)
    assert store.silences() == [ended]


def test_parameters_and_values_are_alike_in_both_stores(store):
    params = {"text": AWKWARD + "\n\0", "texts": [AWKWARD, "'"], "n": -3, "when": at(NOON)}
    sql = """SELECT {text:String}, {texts:Array(String)}, {n:Int64}, {when:DateTime},
        toDate('2024-05-31'), 1 / 0, toFloat64(2), toUInt64(-1), [(1, toDateTime(0, 'UTC'))], '100%'"""
    assert store.query(sql, params).rows == [
        (*params.values(), date(2024, 5, 31), float("inf"), 2.0, 2**64 - 1, [(1, at(0))], "100%")
    ]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("DROP TABLE stored_attempts", "read-only"),
        ("SELECT 1; DROP TABLE stored_attempts", "one query at a time"),
        ("WITH 1 AS x INSERT INTO schema_migrations (version) SELECT x", "readonly|Syntax|not supported"),
        ("SELECT 1 SETTINGS readonly = 0", "readonly"),
        ("SELECT 1 INTO /* it's */ OUTFILE 'x'", "INTO OUTFILE"),
        ("SELECT 1 FORMAT CSV", "--format"),
        (" -- nothing\n", "empty"),
        ("SELECT nonsense FROM attempts", "nonsense"),
    ],
)
def test_bad_queries_are_refused_and_the_store_goes_on(store, sql, message):
    with pytest.raises(UserError, match=message):
        store.query(sql)
    assert store.query("-- it's fine\nSELECT ';' AS format; -- really") == (["format"], [(";",)])


def test_a_stream_can_be_left_or_interleaved(store):
    rows = store.stream("SELECT number FROM numbers(10000000000)")
    assert [next(rows), next(rows)] == [("number",), (0,)]
    assert store.query("SELECT 1").rows == [(1,)]
    rows.close()
    assert len(store.query("SELECT number FROM numbers(150000)").rows) == 150_000


def test_threads_share_a_store(store, pool, select):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda n: (store.write([incident(pool, f"i{n}")], 1), store.silences()), range(8)))
    assert select("count()", "incidents") == [(8,)]


def test_every_table_of_results_is_flushed_to_disk(store):
    """A position is committed when a write returns, and its rows must then survive a power cut."""
    tables = "SELECT name, engine_full FROM system.tables WHERE database = currentDatabase() AND engine LIKE '%Tree'"
    settings = ("fsync_after_insert = 1", "fsync_part_directory = 1", "min_rows_to_fsync_after_merge = 1")
    unflushed = [name for name, engine in store.query(tables).rows if not all(one in engine for one in settings)]
    assert unflushed == ["schema_migrations"]
