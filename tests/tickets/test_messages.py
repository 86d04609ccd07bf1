"""Targets that take messages: a real Alertmanager, a real SMTP server, and stand-ins for Slack and a webhook."""

import pytest

from pipeline.tickets.check import check_targets
from pipeline.tickets.example import COMMAND
from pipeline.tickets.journal import MemoryJournal
from tests.support import require
from tests.tickets.bench import SHARE, Bench, eventually, shows_the_work
from tests.tickets.fakes.server import SECRET, SECRET_VARIABLE, FakeServer
from tests.tickets.fakes.slack import FakeSlack
from tests.tickets.fakes.webhook import FakeReceiver
from tests.tickets.mail import MailServer
from tests.tickets.servers import ALERTMANAGER, AlertmanagerServer

EVENTS = ["opened", "changed", "resolved", "reopened", "withdrawn"]


def live_through(bench, after_each=lambda event: None):
    changes = [
        bench.open,
        lambda: bench.fail_more(kind="file_server", key=r"\\files1", severity="major"),
        bench.resolve,
        bench.relapse,
        lambda: bench.change(state="withdrawn", resolution=None),
    ]
    for event, change in zip(EVENTS, changes, strict=True):
        change()
        bench.run(45)
        after_each(event)
        bench.restart()


class Pager(FakeServer):
    routes = (("POST", "/", "page"),)

    def page(self, request):
        self.add_ticket(request.json["status"], request.json["alerts"])
        return 200, {}


@pytest.fixture
def alertmanager(start, tmp_path):
    require(ALERTMANAGER, "Alertmanager is missing: apt install prometheus-alertmanager")
    pager = start(Pager)
    with AlertmanagerServer(tmp_path, pager.url + "/") as server:
        yield server, pager, {"am": {"type": "alertmanager", "url": server.url, "labels": {"team": "htc"}}}


def test_alertmanager_lifecycle(alertmanager, clock):
    server, pager, targets = alertmanager
    bench = Bench(targets, clock, grafana_url="https://grafana.example.org")
    assert "answers" in check_targets(bench.settings)[0].message
    pages = {"opened": 1, "changed": 1, "resolved": 2, "reopened": 3, "withdrawn": 4}
    fingerprints = set()

    def look(event):
        eventually(lambda: len(pager.tickets) == pages[event])
        alerts = server.alerts()
        assert len(alerts) == (event in ("opened", "changed", "reopened"))
        for alert in alerts:
            fingerprints.add(alert["fingerprint"])
            assert (SHARE if event == "opened" else r"file server \\files1:") in alert["annotations"]["summary"]
            assert (alert["labels"]["team"], alert["labels"]["cause"]) == ("htc", "input_missing")
            assert shows_the_work(alert["annotations"]["description"])
            assert alert["generatorURL"].startswith("https://grafana.example.org/d/")

    live_through(bench, look)
    bench.run(3600)
    assert [page.title for page in pager.tickets] == ["firing", "resolved"] * 2
    assert (len(fingerprints), server.alerts()) == (1, [])


def test_an_acknowledged_alert_is_silenced_until_it_gets_worse_or_ends(alertmanager, clock):
    server, pager, targets = alertmanager
    bench = Bench(targets, clock)

    def silences_after(change):
        change()
        bench.run(200)
        return [len(alert["status"]["silencedBy"]) for alert in server.alerts()]

    assert silences_after(bench.open) == [0]
    eventually(lambda: pager.tickets)
    assert silences_after(lambda: bench.answer("ack")) == [1]
    assert silences_after(lambda: bench.fail_more(severity="critical")) == [0]
    assert silences_after(lambda: bench.answer("ack")) == [1]
    assert silences_after(bench.resolve) == []
    eventually(lambda: [page.title for page in pager.tickets] == ["firing", "resolved"])


def test_an_alert_is_sent_again_while_it_fires_and_found_without_a_journal(alertmanager, clock):
    server, _, targets = alertmanager
    bench = Bench(targets, clock)
    bench.open()
    bench.run(30)
    server.kill()
    server.start()
    assert server.alerts() == []
    bench.run(60)
    assert len(server.alerts()) == 1
    forgetful = Bench(targets, clock, MemoryJournal())
    forgetful.open(severity="critical")
    forgetful.run(200)
    assert [alert["annotations"]["severity"] for alert in server.alerts()] == ["critical"]


@pytest.mark.parametrize("tls", ["starttls", "implicit"])
def test_mail_is_one_thread(start, clock, mail_keys, tls):
    server = start(MailServer, keys=mail_keys, tls=tls)
    bench = Bench({"mail": server.settings()}, clock)
    assert [check.ok for check in check_targets(bench.settings)] == [True]
    live_through(bench)
    first, *replies = server.mails
    assert SHARE in first["Subject"]
    assert SHARE in first.get_content()
    assert shows_the_work(first.get_content())
    assert [mail.get_content().split()[0] for mail in replies] == ["Still", "Resolved", "Failing", "Withdrawn:"]
    threading = {(mail["In-Reply-To"], mail["References"], mail["Subject"]) for mail in replies}
    assert threading == {(first["Message-ID"], first["Message-ID"], f"Re: {first['Subject']}")}
    assert len({mail["Message-ID"] for mail in server.mails}) == 5


@pytest.mark.parametrize(("reply", "state"), [("451 try later", "retrying"), ("554 no", "failed")])
def test_mail_tells_passing_refusals_from_final_ones(start, clock, mail_keys, reply, state):
    server = start(MailServer, keys=mail_keys)
    server.reply = reply
    bench = Bench({"mail": server.settings()}, clock)
    bench.open()
    bench.run(31)
    assert (bench.state(), bench.delivery().error) == (state, f"127.0.0.1 answered {reply[:3]}: {reply[4:]}")
    server.reply = "250 OK"
    bench.run(3600)
    assert len(server.mails) == 1


def test_mail_needs_a_trusted_certificate_and_the_right_password(start, clock, mail_keys, monkeypatch):
    server = start(MailServer, keys=mail_keys)
    monkeypatch.setenv(SECRET_VARIABLE, "wrong")
    bench = Bench({"untrusted": {**server.settings(), "ca_file": None}, "password": server.settings()}, clock)
    untrusted, password = check_targets(bench.settings)
    assert (untrusted.ok, "CERTIFICATE_VERIFY_FAILED" in untrusted.message) == (False, True)
    assert (password.ok, "535" in password.message) == (False, True)


def test_slack_gets_each_event_at_its_own_pace(start, clock):
    slack = start(FakeSlack)
    bench = Bench({"chat": slack.settings()}, clock)
    live_through(bench)
    assert [message.title.split(":")[0] for message in slack.tickets] == ["HTCondor", *map(str.title, EVENTS[1:])]
    assert SHARE in slack.tickets[0].body
    assert shows_the_work(slack.tickets[0].body)
    for number in range(5):
        bench.open(f"i{number}")
    bench.run(40)
    assert len(slack.tickets) == len(slack.requests) == 10


def test_slacks_address_is_in_no_log_or_error(start, clock, caplog):
    caplog.set_level("DEBUG")
    slack = start(FakeSlack)
    slack.routes = ()  # its 404 repeats the path
    bench = Bench({"chat": slack.settings()}, clock)
    bench.open()
    bench.run(30)
    assert "404" in bench.delivery().error
    assert SECRET not in caplog.text + bench.delivery().error + str(bench.journal.load())


def test_webhook_is_signed_and_a_repeat_has_the_same_id(start, clock):
    receiver = start(FakeReceiver)
    receiver.stall_create("after").drop()
    bench = Bench({"hook": receiver.settings()}, clock)
    assert [check.ok for check in check_targets(bench.settings)] == [True]
    live_through(bench)
    lost, *payloads = [message.body for message in receiver.tickets]
    assert [payload["event"] for payload in payloads] == EVENTS
    assert [payload["open"] for payload in payloads] == [True, True, False, True, False]
    assert lost["id"] == payloads[0]["id"]
    assert (len({one["id"] for one in payloads}), len({one["ticket"] for one in payloads})) == (5, 1)
    assert (lost["version"], lost["incident"]["key"], lost["incident"]["severity"]) == (1, SHARE, "minor")
    assert shows_the_work(lost["text"])
    assert [command["text"] for command in lost["incident"]["commands"]] == [COMMAND]
    assert (lost["incident"]["held_jobs"], lost["incident"]["held_owners"]) == (1, [{"owner": "user", "jobs": 1}])
