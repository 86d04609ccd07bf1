"""The journals, and the takeover of one worker's tickets by another."""

import json
from contextlib import closing
from pathlib import Path

import pytest
from kafka import KafkaAdminClient

from pipeline.drivers.stream.ticket_journal import TicketJournal
from pipeline.errors import UserError
from pipeline.tickets.journal import JOURNAL_FILE, JournalLost, MemoryJournal, open_journal
from tests.tickets.bench import Bench, Clock


@pytest.fixture
def open_kafka_journal(kafka, unique_name):
    options, opened = {"bootstrap_servers": kafka.address}, []
    with closing(KafkaAdminClient(**options)) as admin:
        topic = {"num_partitions": 2, "replication_factor": 1, "configs": {"cleanup.policy": "compact"}}
        admin.create_topics({unique_name: topic}, wait_for_metadata=True)

    def open_one(partition=1):
        opened.append(TicketJournal(options, unique_name, partition))
        return opened[-1]

    yield open_one
    for journal in opened:
        journal.close()


def test_opening_a_kafka_journal_fences_its_former_owner(open_kafka_journal):
    former, neighbour = open_kafka_journal(), open_kafka_journal(0)
    former.save({"a": b"1", "b": b"2"})
    former.save({"a": None, "b": b"3"})
    assert open_kafka_journal().load() == {"b": b"3"}
    with pytest.raises(JournalLost):
        former.save({"b": b"stale"})
    neighbour.save({"c": b"4"})
    assert open_kafka_journal().load() == {"b": b"3"}


@pytest.mark.parametrize("frozen", ["before its intent", "after its intent"])
def test_a_frozen_worker_creates_nothing_when_it_wakes(open_kafka_journal, github, clock, frozen):
    targets = {"it": github.settings()}
    sleeper = Bench(targets, clock, open_kafka_journal())
    save = sleeper.journal.save

    def take_over():
        sleeper.journal.save = save
        Bench(targets, clock, open_kafka_journal()).run(120)
        assert len(github.tickets) == 1

    def save_with_a_freeze(changes):
        is_intent = any(b"intent" in value for value in changes.values())
        if is_intent and frozen == "before its intent":
            take_over()
        save(changes)
        if is_intent:
            take_over()

    sleeper.journal.save = save_with_a_freeze
    sleeper.open()
    with pytest.raises(JournalLost):
        sleeper.run(30)
    assert len(github.tickets) == 1


def test_a_file_journal_has_one_writer(tmp_path):
    with closing(open_journal(tmp_path)) as journal:
        journal.save({"a": b"1", "b": b"2"})
        journal.save({"a": None})
        with pytest.raises(UserError, match="another condorscope is sending tickets from"):
            open_journal(tmp_path)
    with closing(open_journal(tmp_path)) as journal:
        assert journal.load() == {"b": b"2"}


def test_a_damaged_file_is_named(tmp_path):
    (tmp_path / JOURNAL_FILE).write_text("not a database, and long enough to be read as one")
    with pytest.raises(UserError, match=f"cannot open the ticket journal .*{JOURNAL_FILE}"):
        open_journal(tmp_path)


def test_format_1_still_loads_and_a_newer_one_is_refused(github):
    saved = json.loads(Path(__file__).with_name("journal-1.json").read_text())
    entries = {key: bytes.fromhex(value) for key, value in saved.items()}
    github.add_ticket("made by an earlier version", "")
    bench = Bench({"github": github.settings()}, Clock(1_700_001_000), MemoryJournal(entries, complete=True))
    assert (bench.state("a1"), bench.delivery("a1").ticket_id, bench.state("quiet")) == ("open", "1", "silenced")
    bench.open("a1", state="resolved")
    bench.run(60)
    assert [ticket.closed for ticket in github.tickets] == [True]
    # Trackers hold the keys, so they may never change either.
    assert bench.memory.snapshot("github").tickets["default", "a1"].key == "cs73c1b40d2260969a"

    with pytest.raises(UserError, match=r"has format 2.*upgrade"):
        Bench({}, Clock(), MemoryJournal({key: b"\x02" + value[1:] for key, value in entries.items()}))
