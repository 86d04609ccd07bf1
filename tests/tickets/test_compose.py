"""What a ticket says, and sites' own templates."""

from urllib.parse import parse_qs, urlsplit

import pytest
from msgspec.structs import replace

from pipeline.errors import UserError
from pipeline.settings.serve import ServeSettings
from pipeline.tickets.batch import write_ticket_files
from pipeline.tickets.excerpt import side_by_side
from schemas.records import EvidenceLine
from tests.tickets.bench import SHARE, Bench, settings_for, storm


def sent(github, clock, **options):
    bench = Bench({"it": github.settings()}, clock, **options)
    bench.open()
    bench.run(30)
    return github.tickets[0]


def test_the_grafana_link_covers_the_failures(github, clock):
    began = clock()
    body = sent(github, clock, grafana_url="https://example.org/grafana/").body
    link = urlsplit(body.partition("[This incident in Grafana](")[2].partition(")")[0])
    query = {name: value for name, [value] in parse_qs(link.query).items()}
    assert link.path == "/grafana/d/condorscope-incident"
    assert 0 < began - 60 - int(query.pop("from")) / 1000 < 1000
    assert query == {"var-pool": "default", "var-incident": "a1", "to": "now"}


def test_a_ticket_links_to_its_live_page(tmp_path):
    settings = replace(settings_for({}), serve=ServeSettings(url="https://mon.example.org/htc/"))
    [path] = write_ticket_files([storm(0)], tmp_path, settings)
    assert "\n[This incident, live](https://mon.example.org/htc/incident?id=a1)\n" in path.read_text()


def test_earlier_incidents_come_with_their_tickets(bench, github):
    bench.open("a1")
    bench.run(30)
    bench.open("b2", earlier=("a1", "forgotten"))
    bench.run(30)
    assert " UTC, 5 attempts, ticket 1\n- forgotten\n" in github.tickets[1].body


def test_an_incident_without_a_sample_still_gets_a_ticket(bench, github):
    bench.open(sample=None, next_step=None)
    bench.run(30)
    assert github.tickets[0].title == f"HTCondor: directory {SHARE}: input_missing"


def test_the_columns_stay_aligned_around_paths(bench, github):
    lines = [
        EvidenceLine(daemon, 0, "cannot read " + "/data/a-long-file-name " * 5) for daemon in ("shadow", "starter")
    ]
    bench.open(sample=replace(storm(0).sample, lines=tuple(lines)))
    bench.run(30)
    rows = [row for row in github.tickets[0].body.splitlines() if " |" in row]
    assert len({row.index("|") for row in rows}) == 1
    assert rows[1].count("cannot read") == 2


def test_an_event_logs_lines_stand_on_the_submit_side():
    lines = [EvidenceLine(daemon, 0, "x") for daemon in ("shadow", "events", "starter")]
    assert side_by_side(replace(storm(0).sample, lines=tuple(lines)))[2].split() == ["events:", "x", "|"]
    assert "|" not in "".join(side_by_side(replace(storm(0).sample, lines=tuple(lines[:2]))))


def test_a_long_excerpt_keeps_the_deciding_line_and_both_sides():
    lines = [EvidenceLine("shadow", second, f"line {second}", deciding=second == 70) for second in range(100)]
    rows = side_by_side(replace(storm(0).sample, lines=(*lines, EvidenceLine("starter", 0, "only one"))))
    assert [row.split() for row in rows if ">" in row] == [["00:01:10", ">", "line", "70", "|"]]
    assert rows[1].split() == ["00:00:00", "|", "only", "one"]
    assert rows[-1] == "[92 more lines cut]"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_template_without_blocks_is_the_body(github, clock, tmp_path, encoding):
    (template := tmp_path / "site.jinja").write_bytes("## Störung\r\n- {{ incident.key }}\r\n".encode(encoding))
    ticket = sent(github, clock, template=str(template))
    assert ticket.body.endswith(f"-->\n\n## Störung\n\n- `{SHARE}`")
    assert ticket.title.startswith("HTCondor: directory")


def test_a_template_overrides_single_blocks_and_can_add_to_them(github, clock, tmp_path):
    (template := tmp_path / "site.jinja").write_text(
        "{% block title %}[HTC] {{ incident.severity }}: {{ cause }}{% endblock %}\n"
        "{% block body %}{% include 'default/body' %}\n"
        "[Runbook](https://example.org/{{ incident.cause }})\n{% endblock %}"
    )
    ticket = sent(github, clock, template=str(template))
    assert ticket.title == "[HTC] minor: an input file is missing"
    assert "## Affected" in ticket.body
    assert ticket.body.endswith("```\n\n[Runbook](https://example.org/input_missing)")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("\n{% if %}", "line 2: Expected an expression"),
        ("{{ incident.culprit }}", "block body: .* has no attribute 'culprit'"),
        ("{% block comment %}{{ nothing }}{% endblock %}", "block comment: 'nothing' is undefined"),
        ("{% block subject %}{% endblock %}", "unknown block subject; the blocks are title, body"),
        ("{{ incident.__class__.__mro__ }}", "unsafe"),
    ],
)
def test_a_faulty_template_is_refused_at_the_start(github, clock, tmp_path, source, message):
    (template := tmp_path / "site.jinja").write_text(source)
    with pytest.raises(UserError, match=message):
        Bench({"it": github.settings()}, clock, template=str(template))


def test_a_template_that_fails_on_one_incident_falls_back(github, clock, tmp_path, caplog):
    (template := tmp_path / "site.jinja").write_text("{{ sample.job }}")
    bench = Bench({"it": github.settings()}, clock, template=str(template))
    bench.open(sample=None)
    bench.run(30)
    assert "## Affected" in github.tickets[0].body
    assert "the default body is used" in caplog.text
