import gzip
import os
import random
import resource
import time
import tracemalloc
from datetime import UTC, datetime, timedelta

import pytest

from pipeline.errors import UserError
from tests.read.samples import START, dated, log_set, shadow_log, starter_log, stored_lines, texts, write

WHOLE = shadow_log(300)
LINES = WHOLE.splitlines(keepends=True)


def part(start, end=None):
    return b"".join(LINES[start:end])


@pytest.mark.parametrize(
    "files",
    [
        {"ShadowLog.old": part(0, 100), "ShadowLog.20250314T090320": part(100, 200), "ShadowLog": part(200)},
        {"ShadowLog.2.gz": gzip.compress(part(0, 100)), "ShadowLog.1": part(100, 200), "ShadowLog": part(200)},
        {"z": part(0, 100), "a": part(100)},
        {"ShadowLog": WHOLE, "ShadowLog - Copy": WHOLE.replace(b"\n", b"\r\n")},
        {"ShadowLog": WHOLE, "ShadowLog.gz": gzip.compress(WHOLE)},
        {"ShadowLog": WHOLE, "backup/ShadowLog": WHOLE[:5001]},
        {"ShadowLog": WHOLE[:5001], "later": WHOLE},
        {"ShadowLog": WHOLE, "tail": part(250), "middle": part(20, 40)},
        {"monday": part(0, 200), "tuesday": part(150)},
        {"ShadowLog.old": part(0, 100), "ShadowLog": part(100), "all.txt": WHOLE},
    ],
    ids=", ".join,
)
def test_rotated_files_and_copies_give_each_line_once_in_order(tmp_path, files):
    write(tmp_path / "h1", files)
    assert texts(log_set(tmp_path)) == {("h1", "ShadowLog"): WHOLE}


def test_the_same_path_twice_and_a_stray_copy_count_once(tmp_path):
    write(tmp_path, {"h1/ShadowLog": WHOLE, "copy.txt": WHOLE})
    (tmp_path / "h1/loop").symlink_to(tmp_path)
    assert texts(log_set(tmp_path / "h1/ShadowLog", tmp_path, tmp_path)) == {("h1", "ShadowLog"): WHOLE}


def test_files_that_begin_alike_are_not_taken_for_copies(tmp_path):
    old, new = (dated(["Now in new log file ShadowLog", f"(1.0) (5): {word}"], step=0) for word in ("old", "new"))
    logs = log_set(write(tmp_path, {"h1/ShadowLog.old": old, "h1/ShadowLog": new}))
    assert texts(logs) == {("h1", "ShadowLog"): old + new}
    assert len(stored_lines(logs)) == 4


def test_different_logs_of_one_time_stay_apart(tmp_path):
    logs = log_set(write(tmp_path, {"h1/a": starter_log(pid=1), "h1/b": starter_log(pid=2)}))
    assert texts(logs) == {("h1", "StarterLog"): starter_log(pid=1), ("h1", "StarterLog:1"): starter_log(pid=2)}


def test_lines_keep_their_identity_through_growth_and_rotation(tmp_path):
    before = stored_lines(log_set(write(tmp_path, {"h1/ShadowLog": part(0, 1)})))
    after = stored_lines(log_set(write(tmp_path, {"h1/ShadowLog.old": part(0, 100), "h1/ShadowLog": part(100)})))
    assert len(before | after) == len(after) == 300
    assert list(before) == [("h1", "d4157de9c02e9afc", 0)]  # stores already hold ids made this way


def test_a_file_rotated_during_the_run_is_followed(tmp_path):
    logs = log_set(write(tmp_path, {"h1/ShadowLog": WHOLE}))
    os.rename(tmp_path / "h1/ShadowLog", tmp_path / "h1/ShadowLog.old")
    write(tmp_path, {"h1/ShadowLog": b"new\n"})
    assert texts(logs) == {("h1", "ShadowLog"): WHOLE}


def times_of(chunk):
    return [datetime.strptime(line[:17].decode(), "%m/%d/%y %H:%M:%S") for line in chunk.data.splitlines()]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_no_stream_runs_more_than_an_hour_ahead(tmp_path, pack):
    files = {f"h{step}/StarterLog": starter_log(100_000 // step, step=step) for step in (11, 170, 9000)}
    logs = log_set(write(tmp_path, {name: pack(text) for name, text in files.items()}))
    latest = START
    for times in map(times_of, logs.chunks()):
        assert times[0] >= latest - timedelta(hours=1)
        latest = max(latest, times[-1])
    assert set(texts(logs).values()) == set(files.values())


def test_more_files_than_descriptors(tmp_path):
    write(tmp_path, {f"h{n}/StarterLog": gzip.compress(starter_log(3, step=7200)) for n in range(300)})
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + 20, limits[1]))
    try:
        assert len(stored_lines(log_set(tmp_path))) == 900
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_memory_does_not_grow_with_the_logs(tmp_path, pack):
    def peak(count):
        root = write(tmp_path / str(count), {f"h{n}/ShadowLog": pack(shadow_log(count)) for n in range(2)})
        tracemalloc.start()
        assert sum(chunk.data.count(b"\n") for chunk in log_set(root).chunks()) == 2 * count
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(80_000) < 1.5 * peak(8_000)


def yearless(month, day, days=0):
    return shadow_log(days + 1, start=datetime(2001, month, day), step=86400, form="%-m/%-d %H:%M:%S")


def years(logs):
    return {chunk.host: datetime.fromtimestamp(chunk.clock, UTC).year for chunk in reversed([*logs.chunks()])}


def test_the_year_is_the_one_in_which_the_logs_begin(tmp_path):
    write(tmp_path, {"dec/ShadowLog": yearless(12, 29), "jan/ShadowLog": yearless(1, 3)})
    assert years(log_set(tmp_path, year=2008)) == {"dec": 2008, "jan": 2009}


def test_a_log_that_spans_most_of_a_year_shows_where_it_begins(tmp_path):
    write(tmp_path, {"jan/ShadowLog": yearless(1, 3, days=310), "nov/ShadowLog": yearless(11, 1)})
    assert years(log_set(tmp_path, year=2008)) == {"jan": 2008, "nov": 2008}


def test_without_a_year_each_file_goes_by_its_own_date(tmp_path):
    write(tmp_path, {"dec/ShadowLog": yearless(12, 29), "jan/ShadowLog": yearless(1, 3)})
    for path in tmp_path.glob("*/*"):
        os.utime(path, (datetime(2011, 1, 5).timestamp(),) * 2)
    assert years(log_set(tmp_path)) == {"dec": 2010, "jan": 2011}


def test_the_zone_is_checked_and_defaults_to_this_machines(tmp_path, monkeypatch):
    write(tmp_path, {"h1/ShadowLog": WHOLE})
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Asia/Kolkata")
        time.tzset()
        logs = log_set(tmp_path, timezone=None)
    time.tzset()
    assert next(logs.chunks()).timezone == "Asia/Kolkata"
    assert next(log_set(tmp_path, timezone="utc").chunks()).timezone == "UTC"
    with pytest.raises(UserError, match="did you mean America/Chicago"):
        log_set(tmp_path, timezone="Chicago")


def test_the_live_file_comes_last_in_the_repeated_hour(tmp_path):
    old, live = (shadow_log(start=datetime(2025, 11, 2, 1, minute)) for minute in (50, 10))
    logs = log_set(write(tmp_path, {"h1/ShadowLog.old": old, "h1/ShadowLog": live}), timezone="America/Chicago")
    assert texts(logs) == {("h1", "ShadowLog"): old + live}


def daily(first_day, days, form):
    return shadow_log(days, start=datetime(2025, 4, first_day), step=86400, form=f"{form} %H:%M:%S")


def test_an_ambiguous_date_order_is_named_until_it_is_settled(tmp_path):
    write(tmp_path, {"h1/ShadowLog": b"title\n" + daily(3, 2, "%d/%m/%Y")})
    (problem,) = log_set(tmp_path).problems
    assert "h1/ShadowLog, line 2: the date in '03/04/2025 00:00:00'" in problem
    assert "--date-order day_first" in problem
    settled = log_set(tmp_path, date_order="day_first")
    assert (settled.problems, next(settled.chunks()).clock) == ([], datetime(2025, 4, 3, tzinfo=UTC).timestamp())


@pytest.mark.parametrize("text", [daily(3, 2, "%m/%d/%y"), daily(3, 12, "%m/%d/%Y"), daily(13, 30, "%d/%m/%y")])
def test_a_date_order_that_is_usual_or_proven_needs_no_word(tmp_path, text):
    logs = log_set(write(tmp_path, {"h1/ShadowLog": text}))
    assert texts(logs) == {("h1", "ShadowLog"): text}
    assert logs.problems == []


@pytest.mark.parametrize(
    ("files", "place"),
    [
        ({"h1/ShadowLog": daily(11, 4, "%d/%m/%y")}, "ShadowLog, line 3"),
        ({"h1/ShadowLog.old": daily(11, 2, "%d/%m/%y"), "h1/ShadowLog": daily(13, 2, "%d/%m/%y")}, "ShadowLog, line 1"),
    ],
)
def test_a_date_that_shows_earlier_ones_misread_stops_the_run(tmp_path, files, place):
    with pytest.raises(UserError, match=f"{place}: the date in '13/04/25 00:00:00' .* --date-order day_first"):
        texts(log_set(write(tmp_path, files)))
    assert list(texts(log_set(tmp_path, date_order="day_first")).values()) == [b"".join(files.values())]


def test_a_flag_that_the_dates_contradict_is_named(tmp_path):
    (problem,) = log_set(write(tmp_path, {"h1/ShadowLog": WHOLE}), date_order="day_first").problems
    assert "'03/14/25 09:00:00' does not fit --date-order day_first" in problem


@pytest.mark.parametrize("year", [2007, 2008, 2009])
@pytest.mark.parametrize(("month", "day"), [(1, 1), (2, 28), (3, 1), (12, 24), (12, 31)])
def test_the_first_line_is_in_the_given_year_on_any_day(tmp_path, year, month, day):
    text = shadow_log(1, start=datetime(2001, month, day, 8, 23, 21), form="%-m/%-d %H:%M:%S")
    (chunk,) = log_set(write(tmp_path, {"h1/ShadowLog": text}), year=year).chunks()
    assert chunk.clock == datetime(year, month, day, 8, 23, 21, tzinfo=UTC).timestamp()


ODD_STAMPS = [
    *("03/14/25 09:00:00", "03/14/31 25:61:61", "2/29 1:00:00", "12/31 23:59:59", "1/1 0:00:00", "9999999999"),
    *("(0000000000)", "0001-01-01T00:00:00+99:99", "31.12.9999 23:59:59", "00/00/00 00:00:00", "Feb 30 10:00:00", ""),
]


def test_no_line_is_lost_whatever_the_stamps_say(tmp_path):
    chance = random.Random(5)
    for _ in range(300):
        stamps = [chance.choice(ODD_STAMPS[:-1]), *chance.choices(ODD_STAMPS, k=chance.randrange(30))]
        text = "".join(f"{stamp} (1.0) (5): line {n}\n" for n, stamp in enumerate(stamps)).encode()
        options = {"year": chance.choice([None, 2023, 2024]), "timezone": chance.choice(["UTC", "Pacific/Apia"])}
        logs = log_set(write(tmp_path, {"h1/ShadowLog": text}), date_order="month_first", **options)
        assert texts(logs) == {("h1", "ShadowLog"): text}


@pytest.mark.parametrize(("days", "year"), [(0, 2025), (500, 2026)])
def test_a_later_copy_takes_the_year_from_the_files_copied_with_it(tmp_path, days, year):
    with_year = shadow_log(days + 1, start=datetime(2025, 3, 14), step=86400)
    write(tmp_path, {"new/ShadowLog": with_year, "bare/ShadowLog": yearless(3, 15), "other/ShadowLog": yearless(3, 16)})
    for path in tmp_path.glob("*/*"):
        os.utime(path, (datetime(2028, 5, 6 if path.parent.name == "other" else 5, 12).timestamp(),) * 2)
    assert years(log_set(tmp_path)) == {"new": 2025, "bare": year, "other": 2028}
