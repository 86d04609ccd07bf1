"""A user's own mistake goes to that user, through a real SMTP server, and pages no admin."""

import tomllib
from pathlib import Path

import pytest
from msgspec.structs import replace

import pipeline.tickets
from pipeline.knowledge.tables import load_knowledge
from pipeline.tickets.batch import send_history
from pipeline.tickets.check import send_test_ticket
from schemas.records import Command
from tests.tickets.bench import Bench, storm
from tests.tickets.fakes.github import FakeGitHub
from tests.tickets.mail import MailServer

ADDRESSES = {"alice": "a.smith@example.org", "bob": "bob@example.org"}
TYPO = {
    "kind": "file",
    "key": "/home/alice/in.dat",
    "files": ("/home/alice/in.dat",),
    "side": "user",
    "owners": ("alice",),
    "job_ids": ("ap1#12.0", "ap1#12.1"),
    "jobs": 2,
    "held_jobs": 2,
    "evidence": ("Jobs of carol succeed",),
    "commands": (Command(stage="stop", purpose="Drain it", host=None, shell="sh", text="condor_drain exec1"),),
}


@pytest.fixture
def mail(start, mail_keys):
    return start(MailServer, keys=mail_keys)


@pytest.fixture
def pool(mail, github, clock):
    def make(admins=(), users=(), **options):
        to_users = {name: value for name, value in mail.settings().items() if name != "to"}
        to_users |= {"type": "owner_email", "addresses": ADDRESSES, "reply_to": "help@example.org", **dict(users)}
        return Bench({"users": to_users, "admins": {**github.settings(), **dict(admins)}}, clock, **options)

    return make


def test_the_user_gets_one_mail_in_plain_words_and_no_admin_is_paged(pool, mail, github):
    bench = pool()
    bench.open(**TYPO)
    bench.answer("note", "alice again")
    bench.answer("ack")
    bench.run(30)
    bench.restart()
    bench.fail_more(attempts=900, severity="major")
    bench.run(1000)
    bench.resolve()
    bench.run(1000)
    [sent] = mail.mails
    assert (mail.recipients, sent["Reply-To"], github.requests) == (["a.smith@example.org"], "help@example.org", [])
    assert sent["Subject"] == "Your HTCondor jobs on submit.example.org are failing: an input file is missing"
    text = sent.get_content()
    for told in ("2 jobs of yours failed", "2 jobs are on hold", "ap1 job 12.1", "/home/alice/in.dat", "submit file"):
        assert told in text
    assert [word for word in ("carol", "condor_drain", "alice again", "ulprit", "SELECT") if word in text] == []


def test_the_admins_ticket_says_why_it_is_held_back(pool):
    bench = pool()
    bench.open(**TYPO)
    bench.run(30)
    held = bench.delivery(sender=1)
    assert (held.state, held.reason) == ("left_to_owner", "it is the own mistake of alice, whom users tells")


@pytest.mark.parametrize(
    "change",
    [
        {"owners": ("alice", "bob")},
        {"without_owner": 1},
        {"owners": ()},
        {"side": "storage"},
        {"owners": ("carol",)},
        {"owners": ("mallory@example.org",)},
    ],
)
def test_anything_else_is_for_the_admins_alone(pool, mail, github, change):
    bench = pool()
    bench.open(**TYPO | change)
    bench.run(30)
    assert (mail.mails, len(github.tickets), bench.state()) == ([], 1, "not_routed")


@pytest.mark.parametrize("owners", [("alice", "bob"), ("bob",)])
def test_when_others_jobs_join_the_user_hears_nothing_of_them_and_the_admins_take_over(pool, mail, github, owners):
    bench = pool()
    bench.open(**TYPO)
    bench.run(30)
    bench.fail_more(kind="directory", key="/home/bob", files=("/home/bob/x",), owners=owners, job_ids=("ap1#99.0",))
    bench.run(60)
    bench.fail_more(attempts=900)
    bench.run(1000)
    assert (mail.recipients, len(github.tickets)) == (["a.smith@example.org"] * 2, 1)
    assert "no mistake of yours" in mail.mails[1].get_content()
    assert [word for word in ("bob", "99.0") if word in mail.mails[1].as_string()] == []


@pytest.mark.parametrize(("reply", "seconds"), [("550 no such user", 1), ("451 try later", 900)])
def test_a_mail_that_does_not_get_through_goes_to_the_admins(pool, mail, github, reply, seconds):
    bench, mail.reply = pool(), reply
    bench.open(**TYPO)
    bench.run(29 + seconds - 1)
    assert github.tickets == []
    bench.run(2)
    bench.run(0)
    assert len(github.tickets) == 1


def test_saved_logs_whose_mail_is_refused_go_to_the_admins_too(pool, mail, start, clock):
    mail.reply, github = "550 no such user", start(FakeGitHub)
    rows = send_history([storm(0, **TYPO)], pool(admins=github.settings()).settings, None)
    assert [(row.target, row.state) for row in rows] == [("users", "failed"), ("admins", "open")]


@pytest.mark.parametrize(
    ("admins", "users", "mails"), [({"own_mistakes": True}, {}, 1), ({}, {"unless": [{"min_severity": "major"}]}, 0)]
)
def test_admins_can_ask_for_them(pool, mail, github, admins, users, mails):
    bench = pool(admins, users)
    bench.open(**TYPO, severity="major")
    bench.run(30)
    assert (len(mail.mails), len(github.tickets)) == (mails, 1)


def test_each_user_has_a_cap_and_no_overflow_ticket(pool, mail, github):
    bench = pool(max_new=2)
    for number in range(4):
        bench.open(f"a{number}", **TYPO)
    bench.open("b", **TYPO | {"owners": ("bob",)})
    bench.run(40)
    assert (sorted(mail.recipients), github.tickets) == (["a.smith@example.org"] * 2 + ["bob@example.org"], [])
    assert "as many mails as the cap allows" in bench.delivery("a3").reason


def test_a_cause_without_advice_of_its_own_gets_the_samples(pool, mail, clock):
    bench, incident = pool(), storm(clock(), **TYPO, cause="licence_denied")
    bench.submit(replace(incident, sample=replace(incident.sample, next_step="Ask for a licence")))
    bench.run(30)
    assert "Ask for a licence." in mail.mails[0].get_content()


def test_a_test_mail_reaches_no_user(pool, mail):
    list(send_test_ticket("users", pool().settings))
    assert (mail.recipients, mail.mails[0]["Subject"][:18]) == (["help@example.org"], "Your HTCondor jobs")


def test_the_advice_is_for_causes_that_exist():
    advice = tomllib.loads((Path(pipeline.tickets.__file__).parent / "owner_advice.toml").read_text())
    assert advice.keys() <= load_knowledge().causes.keys()
