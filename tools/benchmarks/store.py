"""Loads a simulated 20,000-slot pool into a ClickHouse server, and times every page and dashboard over its last day.

It goes through the real writer, and no merge is forced before the queries run.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tabulate import tabulate

from pipeline.links import page_url
from pipeline.settings.root import Settings
from pipeline.store.open import open_store
from pipeline.web.app import create_app
from pipeline.web.guards import Guard
from schemas.records import LineBatch
from tests.deploy.grafana.plugin import BOARDS, Datasource
from tests.store.accounts import ServerWithAccounts
from tools.benchmarks.store_history import history

DAY = 86400
RUNS = 3
LOOKUPS = {
    "one job's attempts": ("attempts", "job = %(job)s"),
    "one host's attempts": ("attempts", "execute_host = %(execute_host)s"),
    "one file's attempts": ("attempts", "file = %(file)s"),
    "one job's lines": ("log_lines", "job = %(job)s"),
    "one host's lines": ("log_lines", "host = %(execute_host)s"),
    "one hour's lines": ("log_lines", "time BETWEEN toDateTime(%(end)s - 3600) AND toDateTime(%(end)s)"),
    "a word in a day's lines": ("log_lines", "hasToken(text, %(word)s) AND time > toDateTime(%(end)s - 86400)"),
}


def load(store, lines):
    written, writing = 0, 0.0
    for version, items in enumerate(history()):
        before = time.process_time()
        store.write(items, version)
        writing += time.process_time() - before
        written += sum(len(item.offsets) for item in items if isinstance(item, LineBatch))
        print(f"\r{written:,} lines", end="", file=sys.stderr)
        if written >= lines:
            break
    print(file=sys.stderr)
    return f"Writing cost the client {writing / written * 1e6:.2f} µs of CPU a line, attempts included."


def report_size(store):
    ((lines, raw),) = store.query("SELECT count(), sum(length(text) + 1) FROM stored_lines").rows
    ((attempts, days),) = store.query("SELECT count(), (max(started) - min(started)) / 86400 FROM attempts").rows
    print(f"{lines:,} lines of {raw / lines:.1f} bytes, and {attempts:,} attempts, over {days:.1f} days\n")
    sizes = """SELECT name, total_rows, total_bytes FROM system.tables
        WHERE database = currentDatabase() AND total_bytes > 0 ORDER BY total_bytes DESC"""
    tables = store.query(sizes).rows
    tables.append(("all", None, sum(size for *_, size in tables)))
    rows = [(name, count, size, size / lines) for name, count, size in tables]
    print(tabulate(rows, ["table", "rows", "bytes", "bytes per log line"], floatfmt=".2f", intfmt=","), end="\n\n")
    return {name: count for name, count, _ in tables}


def choose(store):
    """The last day's largest incident about a file, and one of its attempts."""
    ((end,),) = store.query("SELECT toUnixTimestamp(max(started)) FROM attempts").rows
    sql = """SELECT pool, incident_id AS incident, job, submit_host, execute_host, file, owner, cause,
            arraySort(word -> -length(word), tokens(assumeNotNull(file)))[1] AS word
        FROM attempts
        WHERE file IS NOT NULL AND job IS NOT NULL AND execute_host IS NOT NULL AND started > toDateTime({since:Int64})
        ORDER BY count(incident_id) OVER (PARTITION BY incident_id) DESC, id LIMIT 1"""
    columns, rows = store.query(sql, {"since": end - DAY})
    return {name: value or "" for name, value in zip(columns, rows[0], strict=True)} | {"end": end}


def report_panels(grafana, chosen):
    views = [
        ("overview", []),
        ("incident", ["incident"]),
        ("job", ["job", "submit_host"]),
        ("hosts", []),
        ("hosts", ["execute_host"]),
        ("hosts", ["file"]),
        ("health", []),
    ]
    table = []
    for board, names in views:
        variables = {name: chosen[name] for name in ("pool", *names)}
        for title in (panel["title"] for panel in BOARDS[board]["panels"]):
            seconds = []
            for run in range(RUNS):  # the range moves, as on a refresh
                end = chosen["end"] + run
                before = time.perf_counter()
                rows, _ = grafana.panel(board, title, end - DAY, end, **variables)
                seconds.append(time.perf_counter() - before)
            read = grafana.client.last_query.progress.rows
            table.append((board, " ".join(names), title, len(rows), read, statistics.median(seconds), max(seconds)))
    headers = ["dashboard", "narrowed by", "panel", "rows", "rows read", "median s", "slowest s"]
    print(tabulate(table, headers, floatfmt=".2f", intfmt=","))
    print(f"\nSlowest median: {max(row[5] for row in table):.2f} s (target: under 1 s)\n")


def report_pages(store, chosen):
    client = create_app(store, Settings(), Guard(Settings().serve)).test_client()
    job = f"{chosen['submit_host']}#{chosen['job']}"
    pages = [
        *((page, {}) for page in ("", "incidents", "hosts", "hours")),
        ("incident", {"id": chosen["incident"]}),
        ("job", {"id": job}),
        ("cluster", {"id": job.rpartition(".")[0]}),
        ("host", {"name": chosen["execute_host"]}),
        ("user", {"name": chosen["owner"]}),
        ("path", {"name": chosen["file"]}),
        ("cause", {"name": chosen["cause"]}),
        ("search", {"q": chosen["word"]}),
    ]
    table = []
    for page, query in pages:
        seconds = []
        for _ in range(RUNS):
            before = time.perf_counter()
            response = client.get(page_url("", page, **query)[1:])
            seconds.append(time.perf_counter() - before)
        table.append((page or "now", response.status_code, len(response.data), statistics.median(seconds)))
    print(tabulate(table, ["page", "status", "bytes", "median s"], floatfmt=".2f", intfmt=","))
    print(f"\nSlowest median: {max(row[3] for row in table):.2f} s (target: under 1 s)\n")


def report_lookups(grafana, chosen, sizes):
    table = []
    for name, (view, condition) in LOOKUPS.items():
        sql = f"SELECT count(), max(host) FROM log_lines WHERE {condition}"
        if view == "attempts":
            sql = f"SELECT count(), max(started) FROM attempts WHERE {condition}"
        before = time.perf_counter()
        ((found, _),) = grafana.client.execute(sql, chosen)
        seconds, read = time.perf_counter() - before, grafana.client.last_query.progress.rows
        everything = sizes["stored_attempts" if view == "attempts" else "stored_lines"]
        table.append((name, found, read, everything / max(read, 1), seconds))
    headers = ["look-up over all days", "rows", "rows read", "times fewer than a scan", "s"]
    print(tabulate(table, headers, floatfmt=("", "", "", ",.0f", ".2f"), intfmt=","))
    print("\nTarget: 10 times fewer for a job, host or file.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=100_000_000)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="load into DIR once; later runs only query it")
    args = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        ServerWithAccounts(args.keep or Path(scratch)) as server,
        open_store(server.settings("writer", timeout=600), None, write=True) as store,
    ):
        loaded = server.directory / "loaded"
        store.migrate()
        if not loaded.exists():
            loaded.write_text(load(store, args.lines))
        ((version,),) = store.query("SELECT version()").rows
        print(f"ClickHouse {version}, {os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}")
        print(loaded.read_text())
        sizes, chosen, grafana = report_size(store), choose(store), Datasource(server)
        report_panels(grafana, chosen)
        report_pages(store, chosen)
        report_lookups(grafana, chosen, sizes)


if __name__ == "__main__":
    main()
