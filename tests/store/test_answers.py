"""Answers in the store and in SQL."""

import random

import pytest
from msgspec.structs import replace

from pipeline.answers import AnswerIndex, answer_to
from tests.store.samples import AWKWARD, NOON, at, incident


@pytest.fixture
def pool(unique_name):
    return unique_name


def test_an_answer_follows_its_incident_to_a_new_id(store, pool):
    first = incident(pool, "old")
    note = answer_to(first, "note", "ana", NOON, text=AWKWARD)
    store.write([first], 1)
    store.add_answer(note)
    store.add_answer(note)
    store.write([replace(first, state="merged"), incident(pool, "new", aliases=("old",))], 2)
    assert store.answers(pool=pool) == [note]
    rows = store.query("SELECT incident_id, time, author, text FROM answers WHERE pool = {p:String}", {"p": pool}).rows
    assert rows == [("new", at(NOON), "ana", AWKWARD)]
    assert AnswerIndex([note]).of(store.incidents(pool=pool)[0]).answers == (note,)


def test_the_view_and_the_program_agree_on_which_acks_are_in_force(store, pool):
    choose = random.Random(15).choice
    changes = [{}, {}, {"key": "other"}, {"cause": "other"}, {"hosts": 2}, {"reopened": 1}]
    changes += [{"severity": "minor"}, {"severity": "critical"}]
    incidents, answers = [], []
    for number, change in enumerate(changes * 2):
        seen = incident(pool, f"i{number}", kind="execute_host", hosts=1, severity="major")
        former = replace(seen, id=f"former{number}")
        actions = ["unack", "ack", "note"] if number < len(changes) else ["ack", choose(["ack", "unack"])]
        answers += [
            answer_to(choose([seen, former]), action, "ana", NOON + turn) for turn, action in enumerate(actions)
        ]
        incidents.append(replace(seen, aliases=(former.id,), **change))
    store.write(incidents, 1)
    for one in answers:
        store.add_answer(one)
    held = {one.id: ack.id for one in incidents if (ack := AnswerIndex(answers).of(one).acknowledgement)}
    in_sql = store.query("SELECT incident_id, id FROM answers WHERE in_force AND pool = {p:String}", {"p": pool}).rows
    assert sorted(in_sql) == sorted(held.items())
    assert held.keys() & {one.id for one in incidents[: len(changes)]} == {"i0", "i1", "i6"}
