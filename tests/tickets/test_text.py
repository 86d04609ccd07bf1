"""Log text stays text, at any length."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from msgspec.structs import replace

from pipeline.tickets.batch import write_ticket_files
from pipeline.tickets.document import LEFT_OUT, VALUE_MARK, Block, as_value, parse
from pipeline.tickets.markup import markdown
from schemas.records import Command, EvidenceLine
from tests.tickets.bench import Bench, settings_for, storm
from tests.tickets.fakes.forge import active_markup
from tests.tickets.fakes.slack import FakeSlack
from tests.tickets.mail import MailServer
from tests.tickets.servers import RtView

UNC = r"\\files1\new\_tools_\*\[1]\$RECYCLE"
AWKWARD = [
    "@everyone &#64;root (@ops) <!channel> <@U1> [~admin] ![x](http://example.org/x.png) !x.png! <b>x</b>",
    "x\n/close\r\n```\n@everyone\n```\n## Heading\nBcc: other@example.org\n\n\x02\x1b[2J\u2028/label ~a",
    "/close",
    "```",
    "`` ` {noformat} {NoFormat:x} {code} @ops",
    "=?utf-8?b?eApCY2M6IG90aGVyQGV4YW1wbGUub3Jn?=",
    "\" OR labels != 'x' -- {{ 7 * 7 }} \udc80 日本語 🙂",
]


def with_text(now, text, incident_id="a1", repeats=1):
    incident = storm(now, incident_id)
    lines = tuple(EvidenceLine(daemon, now, text) for daemon in ("shadow", "starter") * repeats)
    names = dict.fromkeys(("job", "submit_host", "execute_host", "slot", "summary", "error"), text)
    sample = replace(incident.sample, lines=lines, codes=(text,), **names)
    lists = dict.fromkeys(("job_ids", "owners", "files", "evidence", "ruled_out", "earlier"), (text,) * repeats)
    return replace(incident, key=text, title=text, next_step=text, resolution=text, sample=sample, **lists)


def send_awkward(target, clock, texts=AWKWARD):
    """Each text opens a ticket and appears in a comment."""
    bench = Bench({"it": target.settings()}, clock, timeout=120)
    bench.submit(*(with_text(clock(), text, f"i{number}") for number, text in enumerate([*texts, UNC])))
    bench.run(60)
    for incident_id in bench.incidents:
        bench.change(incident_id, state="resolved")
    bench.run(60)
    assert {bench.state(incident_id) for incident_id in bench.incidents} == {"closed"}


def test_trackers_find_no_markup_in_log_text(tracker, clock):
    # RT takes plain text, and is slow.
    send_awkward(tracker, clock, ["\n".join(AWKWARD[-2:])] if isinstance(tracker, RtView) else AWKWARD)
    tickets = tracker.tickets
    assert not tracker.mentions
    assert all(ticket.title.isprintable() for ticket in tickets)
    assert UNC in tickets[-1].title
    assert UNC in tickets[-1].comments[0]
    assert "7 * 7" in tickets[-2].body.replace("`", "")


def test_slack_finds_no_markup_in_log_text(start, clock):
    slack = start(FakeSlack)
    send_awkward(slack, clock)
    assert not slack.mentions
    assert UNC in slack.tickets[-1].body


def test_log_text_adds_no_mail_header(start, clock, mail_keys):
    server = start(MailServer, keys=mail_keys)
    send_awkward(server, clock)
    usual = {"From", "To", "Subject", "Date", "Message-ID", "Auto-Submitted", "In-Reply-To", "References"}
    usual |= {"Content-Type", "Content-Transfer-Encoding", "MIME-Version"}
    assert {name for mail in server.mails for name in mail} == usual
    assert set(server.recipients) == {"oncall@example.org"}
    assert all(mail["Subject"].isprintable() for mail in server.mails)


def test_overlong_text_is_cut_says_so_and_keeps_the_query(tracker, clock):
    bench = Bench({"it": tracker.settings()}, clock, timeout=120)
    bench.submit(with_text(clock(), "🙂<\\é " * 2000, repeats=120))
    bench.run(30)
    [ticket] = tracker.tickets
    assert "[cut]" in ticket.title
    assert "This text was cut to fit" in ticket.body
    assert "FROM attempts" in ticket.body


def test_overlong_text_fits_slack(start, clock):
    slack = start(FakeSlack)
    bench = Bench({"it": slack.settings()}, clock)
    bench.submit(with_text(clock(), "<&" * 9000, repeats=200))
    bench.run(30)
    assert "This text was cut to fit" in slack.tickets[0].body


def test_nothing_in_an_incident_chooses_a_path(tmp_path):
    incidents = [with_text(0, "../../x", incident_id) for incident_id in ("../up", "a/b", ".", "a1")]
    written = write_ticket_files(incidents, tmp_path / "out", settings_for({}))
    assert len(written) == 4
    assert sorted(path for path in tmp_path.rglob("*") if path.is_file()) == sorted(written)
    assert {path.parent for path in written} == {tmp_path / "out"}


pieces = ["`", "```", "\\", " ", ", ", "\t", "\n", "\r", "@a", "<b>", "*", "_", "a", "1", ".", "#", "- ", "/close"]
pieces += ["&lt;", "[", "](", ")", "(", "!", "~~~", '"', VALUE_MARK, "\xa0"]


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(pieces), min_size=1, max_size=12).map("".join))
def test_a_markdown_reader_sees_the_text_that_was_logged(text):
    [item, code] = parse(f"- x {as_value(text)}\n\n```\nx\n{as_value(text)}\n```")
    written = markdown([item, code, Block("paragraph", ("end",))])
    tokens = MarkdownIt().parse(written)
    assert active_markup(written) == []
    [shown, end] = [token for token in tokens if token.type == "inline"]
    assert "".join(child.content for child in shown.children).split() == item.lines[0].split()
    assert [token.content.split() for token in tokens if token.type == "fence"] == ["\n".join(code.lines).split()]
    assert end.content == "end"


COMMANDS = [
    r"""condor_release -constraint '(ClusterId == 12) && Owner == "a<b>&amp;"' -name s@x""",
    r"/bin/ls -l '\\files1\new\_tools_'",
    "Get-Item 'it`s {noformat} [~x]'",
]


def with_commands(texts):
    return tuple(Command(stage="recover", purpose="Mend it", host="ap1", shell="sh", text=text) for text in texts)


@pytest.mark.parametrize("texts", [COMMANDS, [f"condor_hold {n} " + "1234.5 " * 280 + "end" for n in range(30)]])
def test_a_command_arrives_whole_or_not_at_all(hosted, start, clock, texts):
    slack = start(FakeSlack)
    bench = Bench({"it": hosted.settings(), "chat": slack.settings()}, clock)
    bench.open(commands=with_commands(texts))
    bench.run(30)
    for [ticket] in (hosted.tickets, slack.tickets):
        lines = [line.strip() for line in ticket.body.splitlines()]
        shown = [line for line in lines if line.startswith(("condor_", "/bin/", "Get-Item"))]
        assert set(shown) <= set(texts)
        assert len(shown) == len(texts) or LEFT_OUT in lines
        assert texts != COMMANDS or shown[:2] == COMMANDS[:2]
