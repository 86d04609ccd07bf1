"""A week's account, with figures that can be worked out by hand."""

import pytest

from pipeline.cli.main import main
from pipeline.hours.markdown import markdown
from pipeline.hours.query import read_account
from pipeline.settings.root import Settings
from pipeline.store.open import open_store
from schemas.records import Membership
from tests.store.conftest import store  # noqa: F401
from tests.store.samples import DAY, NOON, attempt, failure, incident

HOUR, WEEK = 3600, 7 * DAY
MARKUP = "[x](http://a.example) | <b>\n# y"


def records(pool):
    def good(id_, started, hours, **more):
        return attempt(pool, id_, started, outcome="completed", ended=started + hours * HOUR, cpus=1, **more)

    def bad(id_, started, hours, **more):
        return failure(pool, id_, started, ended=started + hours * HOUR, cpus=1, **more)

    full = {"cause": "disk_full", "side": "execute", "execute_host": "exec2", "error": "No space left"}
    return [
        good("earlier", NOON - 2 * DAY, 8),
        bad("earlier failure", NOON - DAY, 1, error="No such file /data/a", side="user"),
        good("across the edge", NOON - HOUR, 3, owner="alice"),
        good("good", NOON + DAY, 10, owner="bob", gpus=2),
        bad("typo", NOON + DAY, 2, owner="bob", side="user", error="No such file /data/b", next_step="Mend the name."),
        bad("struck", NOON + DAY, 6, owner="alice", next_step="Free space.", **full),
        incident(pool, kind="execute_host", key="exec2", side="execute", title="exec2 is full", next_step="Drain it."),
        Membership(pool=pool, attempt_id="struck", incident_id="i1"),
    ]


@pytest.fixture(scope="module")
def account(store):  # noqa: F811
    store.write([*records("pool"), *records("another")], 1)
    return read_account(store, NOON, NOON + WEEK, "pool")


def test_hours_count_in_the_period_in_which_they_passed(account):
    assert account.period.total.hours == {"useful": 12, "failed": 8}
    assert account.before.total.hours == {"useful": 9, "failed": 1}
    assert account.period.gpus.hours == {"useful": 20}


def test_the_largest_losses_come_with_their_next_steps(account):
    losses = [(loss.hours, loss.incident_id, loss.next_step) for loss in account.losses]
    assert losses == [(6, "i1", "Drain it."), (2, None, "Mend the name.")]


def test_who_caused_a_loss_is_apart_from_who_suffered_it(account):
    lists = account.users_at_fault, account.users_who_suffered, account.worst_hosts
    assert [[(one.name, one.hours, one.claimed) for one in blames] for blames in lists] == [
        [("bob", 2, 12)],
        [("alice", 6, 8)],
        [("exec2", 6, 6)],
    ]


def test_an_error_that_differs_only_in_its_path_is_not_new(account):
    assert [(new.cause, new.example) for new in account.new_errors] == [("disk_full", "No space left")]


def test_the_mail_opens_with_goodput_against_the_week_before(account):
    headline = markdown(account).split("\n\n")[1]
    assert headline.startswith("**Goodput was 60.0%, down from 90.0% in the week before.** Of 20.0 core-hours claimed")


def test_without_ads_it_counts_slot_hours_and_log_text_stays_text(tmp_path, capsys):
    with open_store(Settings(), tmp_path, write=True) as own:
        own.write([failure("pool", ended=NOON + HOUR, owner=MARKUP, side="user")], 1)
    period = ["--since", "2024-05-31T12:00", "--until", "2024-05-31T14:00"]
    assert main(["report", "--store", str(tmp_path), *period, "--markdown", "-"]) == 0
    text = capsys.readouterr().out
    assert "Of 1.00 slot-hours claimed, 0 were useful and 1.00 lost." in text
    outside_code = "".join(text.split("`")[::2])
    assert "a.example" in text
    assert [mark for mark in ("](", "<b>", "\n# y") if mark in outside_code] == []
