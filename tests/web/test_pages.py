"""What each page says, from a store directory and from a server."""

import html
import re
import time

import pytest

from pipeline.links import page_url
from pipeline.settings.root import Settings
from pipeline.web.app import PAGES, create_app
from pipeline.web.guards import Guard
from schemas.answer import Answer
from schemas.records import EvidenceLine, HostStatus
from tests.store.conftest import store  # noqa: F401
from tests.store.samples import batch
from tests.web.samples import HOSTILE, SHOWN, START, attempt, busy_pool, hostile_pool, incident


def records(now):
    paired = {"logs": ("shadow", "starter"), "job": "12.0", "slot": "slot1", "execute_host": "exec1"}
    evidence = (EvidenceLine("starter", START, "line 4", True),)
    starter = {"host": "exec1", "stream": "StarterLog.slot1", "daemon": "starter", "slot": "slot1", "jobs": [""] * 8}
    beat = {"heartbeat_interval": 15}
    return [
        *busy_pool("busy"),
        *hostile_pool("hostile"),
        # The second attempt of job 12.0, between two others on its slot. The execute host's clock is an hour ahead.
        attempt("logs", -1, **paired, ended=START, shadow_pid=40),
        attempt("logs", 0, "x", **paired, shadow_pid=41, starter_pid=51, clock_offset=3600, lines=evidence),
        attempt("logs", 1, job="12.0", submit_host="ap2.example.org", dag_job="7.0"),
        attempt("logs", 2, "x", job=None),
        batch("logs", range(4), START, host="ap1", pids=[40, 41, 41, 41], jobs=["12.0", "12.0", "13.0", "12.0"]),
        batch("logs", [4], START - 1, host="ap1", pids=[0], jobs=[""], parsed=[False], offsets=[37]),
        batch("logs", range(8), START + 3598, **starter, pids=[50, 50, 51, 99, 51, 52, 52, 52]),
        batch("logs", [20], START + 3581, **starter | {"stream": "StarterLog.slot2", "slot": "slot2", "jobs": [""]}),
        attempt("paths", 0, "x", file="\\\\Files1\\Tools\\a.dll"),
        attempt("paths", 1, "x", file="\\\\files10\\tools\\a.dll", input_files=("\\\\files1\\tools\\b.dll",)),
        attempt("paths", 2, input_files=("//files1/tools/a.dll",)),
        attempt("paths", 3, "x", file="https://data.example.org:8443/sets/a (1).tar"),
        attempt("live", 0, started=now - 60, site="Nebraska", execute_host="wn1"),
        attempt("live", 1, started=now - 30, execute_host="wn1", outcome="unknown"),
        attempt("live", 2, started=now - 7200, execute_host="wn2"),
        incident("live", id="small", severity="critical", attempts=5, title="The critical one", aliases=("former",)),
        incident("live", id="large", severity="major", attempts=500, title="The major one"),
        HostStatus(pool="live", host="wn1", last_heard=now + 600, **beat),
        HostStatus(pool="live", host="wn2", last_heard=now - 3000, **beat),
        HostStatus(pool="live", host="ap1", last_heard=now + 600, lag_bytes=900_000_000, **beat),
        attempt("dead", 0, started=now - 4000),
        HostStatus(pool="dead", host="ap1", last_heard=now - 3600, **beat),
    ]


@pytest.fixture(scope="module")
def client(store):  # noqa: F811
    client = create_app(store, Settings(), Guard(Settings().serve)).test_client()
    client.empty = {name: client.get(f"/{name}") for name in PAGES}
    store.write(records(time.time()), version=1)
    seen = {"kind": "execute_host", "key": "exec1", "cause": "scratch_full", "severity": "critical"}
    seen["first_failure"] = START
    store.add_answer(Answer(id="a", pool="live", incident_id="former", action="ack", time=START, author="ana", **seen))
    return client


def get(client, page, /, status=200, **query):
    response = client.get(page_url("", page, **query)[1:])
    assert response.status_code == status, words(response.text)
    return response.text


def words(markup, part=None):
    if part:
        markup = re.search(rf'(?s)<(\w+)[^>]* id="{part}".*?</\1>', markup)[0]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def test_an_empty_store_says_how_to_fill_it(client):
    assert "No attempts yet" in client.empty[""].text
    statuses = {name: response.status_code for name, response in client.empty.items()}
    assert {name for name, status in statuses.items() if status != 400} == {"", "incidents", "hosts", "hours", "search"}
    assert set(statuses.values()) == {200, 400}


def test_now_puts_the_severe_first_and_says_who_has_it(client):
    page = get(client, "", pool="live")
    assert re.search(r"The critical one .* ana has it The major one .* Nobody has it", words(page, "open-incidents"))
    assert "3 attempts on 2 hosts" in words(page, "totals")
    assert "Nebraska site · 1 host" in words(page, "host-map")
    assert 'title="wn1: 0 of 2 failed"' in page  # also the attempt that does not know its site yet
    assert 'class="share0 silent" title="wn2:' in page
    assert re.search(r"wn2 silent \d+ min ago ap1 900.0 MB behind", words(page, "shipper-list"))
    assert "Stale" not in page


def test_a_pool_that_sends_nothing_is_stale_and_saved_logs_are_not(client):
    assert "Stale: pool dead. Nothing has arrived for 1 h" in words(get(client, ""))
    saved = words(get(client, "", pool="busy"))
    assert "Saved logs · the latest attempt is from 2025-03-14 10:06" in saved
    assert "104 failed, 26% of all 400 attempts on 4 hosts" in saved
    assert "Stale" not in saved


def test_the_range_in_the_address_narrows_the_page_and_goes_on_in_its_links(client):
    page = get(client, "", pool="busy", since="2025-03-14T09:00", until="2025-03-14T09:10")
    assert "16 failed, 27% of all 60 attempts" in words(page, "totals")
    assert "./host?pool=busy&amp;since=2025-03-14T09:00&amp;until=2025-03-14T09:10&amp;name=exec1" in page
    assert "2 attempts on 1 host" in words(get(client, "", pool="live", since="1h"), "totals")
    assert "16 to 30 of 104" in words(get(client, "", pool="busy", page="2"))


def test_an_incident_lists_only_its_own_jobs_and_is_found_by_a_former_id(client):
    page = get(client, "incident", id="busy-i1")
    assert "Its failures" in page
    assert "1 to 15 of 25" in words(page, "job-list")
    assert "condorscope ack busy-i1" in page
    former = words(get(client, "incident", id="form"))
    assert "The critical one" in former
    assert "Acknowledged by ana" in former
    assert re.search("Other times with this culprit .* The major one", former)


def test_a_job_shows_the_lines_of_one_attempt_and_of_no_neighbour(client):
    page = get(client, "job", id="ap1#12.0", pool="logs")
    shadow, starter = (re.findall(r"line (\d+)", part) for part in page.split('<div class="log ')[1:])
    assert (shadow, starter) == (["1", "3", "4"], ["2", "3", "4"])
    assert "2 attempts" in words(page, "attempts")


def test_a_job_and_a_dag_open_with_their_stories(client):
    assert words(get(client, "job", id="ap1#12.0", pool="logs"), "story").startswith("Job 12.0 ")
    assert words(get(client, "dag", id="ap2.example.org#7", pool="logs"), "story").startswith("DAG 7.0 ")
    assert "None was paired" in get(client, "attempt", id="logs-2")


@pytest.mark.parametrize(
    ("name", "totals"),
    [
        ("\\\\FILES1", "1 failed, 50% of all 2 attempts"),
        ("//files1/tools/", "1 failed, 50% of all 2 attempts"),
        ("data.example.org", "1 failed, 100% of all 1 attempt"),
        ("https://data.example.org:8443/sets/a (1).tar", "1 failed, 100% of all 1 attempt"),
    ],
)
def test_a_path_takes_what_is_below_it_in_any_spelling(client, name, totals):
    assert totals in words(get(client, "path", name=name, pool="paths"), "totals")


@pytest.mark.parametrize(
    ("text", "leads_to"),
    [
        ("ap2#12.0", "job?pool=logs&id=ap2.example.org%2312.0"),
        ("ap2.example.org#12.0#1741942800", "job?pool=logs&id=ap2.example.org%2312.0"),
        ("ap2#7", "dag?pool=logs&id=ap2.example.org%237"),
        (" 399 ", "cluster?pool=busy&id=ap1%23399"),
        ("AP2", "host?name=ap2.example.org"),
        ("nebr", "site?name=Nebraska"),
        ("user1", "user?name=user1"),
        ("former", "incident?id=small"),
        ("\\\\files1\\tools", "path?name=%5C%5Cfiles1%5Ctools"),
    ],
)
def test_the_search_box_goes_straight_to_the_one_thing_meant(client, text, leads_to):
    location = client.get("/search", query_string={"q": text}).location
    page, _, query = leads_to.partition("?")
    assert (location.partition("?")[0], {*location.partition("?")[2].split("&")}) == (f"./{page}", {*query.split("&")})
    assert client.get(location[1:]).status_code == 200


def test_a_job_number_on_two_submit_hosts_offers_both(client):
    assert "job ap1#12.0 logs job ap2.example.org#12.0" in words(get(client, "job", id="12.0", pool="logs"))


@pytest.mark.parametrize(
    ("page", "query", "status", "says"),
    [
        ("incident", {"id": "nosuch"}, 404, "There is no incident nosuch"),
        ("job", {"id": "999.9"}, 404, "no attempt of job 999.9"),
        ("job", {"id": "twelve"}, 400, "is no job id"),
        ("dag", {"id": "999"}, 404, "no attempt of DAG 999"),
        ("user", {"name": "x' OR 1 --"}, 404, "No attempt in the store names the user x' OR 1 --"),
        ("path", {"name": "/(\0["}, 404, "No attempt in the store names the path"),
        ("host", {"name": "x" * 5000}, 400, "longer than 4,096"),
        ("", {"pool": "nosuch"}, 404, "There is no pool nosuch"),
        ("", {"since": "soon"}, 400, "is no time"),
        ("", {"since": "2026-01-02", "until": "2026-01-01"}, 400, "not after its start"),
        ("", {"page": "-1"}, 400, "page must be a number"),
        ("", {"since": "0001-01-01", "until": "9999-01-01"}, 200, "Over time"),
        ("no/such", {}, 404, "There is no such page"),
    ],
)
def test_a_wrong_address_gets_a_page_that_says_so(client, page, query, status, says):
    assert says in words(get(client, page, status, **query))


def test_log_text_stays_text_on_every_page(client):
    names = {"incident": {"id": HOSTILE}, "job": {"id": "12.0"}, "attempt": {"id": "hostile-0"}}
    names |= {"dag": {"id": "7"}, "cluster": {"id": "12"}, "search": {"q": "<img"}}
    for name in PAGES:
        page = get(client, name, pool="hostile", **names.get(name, {"name": HOSTILE}))
        assert SHOWN in html.unescape(page), name
        assert not re.search('<img|href="javascript|[\x1b\u202e]', page), name
