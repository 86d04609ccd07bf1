"""One ticket per incident, on real Kafka and ClickHouse, whenever the worker is killed."""

import time

from pipeline.cli.main import main
from schemas.raw import Heartbeat
from tests.drivers.stream.samples import one_storm
from tests.tickets.fakes.github import FakeGitHub
from tests.tickets.fakes.server import demand
from tests.tickets.test_watch_kill import kill_around_the_comment

QUICK_TICKETS = {"settle": 0.2, "timeout": 1, "max_backoff": 0.5, "backfill": True}


class HeldTracker(FakeGitHub):
    """While it holds a create it takes nothing else, so the worker gets no further however late it is killed."""

    def answer(self, request):
        demand(not self.holding, 503, "busy")
        return super().answer(request)


def test_one_ticket_though_the_worker_is_killed_before_during_and_after_the_create(deploy):
    with HeldTracker(search_lag=0.3) as tracker:
        deployment = deploy(
            kafka={"partitions": 1},
            worker={"commit_interval": 0.1, "session_timeout": 2},
            tickets={**QUICK_TICKETS, "targets": {"tracker": {**tracker.settings(), "search_lag": 0.5}}},
        )
        deployment.environment.update(tracker.environment)
        chunks = one_storm()
        deployment.send(chunks)

        def kill_at(gate):
            worker.launch()
            worker.wait_until(gate.reached.is_set, "send the create")
            worker.kill()
            gate.drop()

        def delivered():
            return [delivery.ticket_id for delivery in deployment.store.deliveries() if delivery.ticket_id]

        # Before: the intent is saved, and the request never takes effect.
        before = tracker.stall_create("before")
        worker = deployment.worker()
        kill_at(before)
        assert tracker.tickets == []

        # During: the ticket is made, and the reply is lost.
        kill_at(tracker.stall_create("after"))
        assert (len(tracker.tickets), delivered()) == (1, [])

        # After: the ticket is known, and all the logs come once more.
        worker.launch()
        worker.wait_until(delivered, "find the ticket")
        worker.kill()
        deployment.send(chunks)
        worker.launch()
        deployment.drain()
        worker.wait_until(lambda: "deliver[0] goes on" in worker.output(), "open the ticket journal")
        worker.wait_until(
            lambda: "\ncondorscope_pending_tickets 0.0" in worker.get("/metrics")[1], "finish its deliveries"
        )

        (incident,) = [incident for incident in deployment.store.incidents() if incident.state != "withdrawn"]
        (ticket,) = tracker.tickets
        assert incident.key in ticket.title
        assert delivered() == ["1"]


def test_a_pool_whose_shippers_all_fall_silent_gets_one_ticket_for_its_submit_hosts(deploy):
    with FakeGitHub() as tracker:
        target = {**tracker.settings(), "only": [{"causes": ["silent_host"]}]}
        deployment = deploy(
            kafka={"partitions": 1}, detect={"silent_after": 1}, tickets={"settle": 0.2, "targets": {"it": target}}
        )
        deployment.environment.update(tracker.environment)
        chunks = one_storm()
        beats = {Heartbeat(chunk.pool, chunk.host, "1", 0, 0, 0, 0.3) for chunk in chunks}
        deployment.send([*chunks, *(beat._replace(clock=time.time()) for beat in beats)])
        deployment.worker().wait_until(lambda: tracker.tickets, "open a ticket")
        (ticket,) = tracker.tickets
        named = {chunk.host for chunk in chunks if chunk.host in ticket.body}
        assert named == {chunk.host for chunk in chunks if chunk.stream == "ShadowLog"}


def test_an_ack_is_posted_once_whenever_the_worker_is_killed(deploy):
    with FakeGitHub() as tracker:
        deployment = deploy(
            kafka={"partitions": 1},
            worker={"commit_interval": 0.1, "session_timeout": 2},
            tickets={**QUICK_TICKETS, "timeout": 2, "targets": {"tracker": tracker.settings()}},
        )
        deployment.environment.update(tracker.environment)
        deployment.send(one_storm())
        worker = deployment.worker()
        deployment.drain()
        worker.wait_until(lambda: {row.state for row in deployment.store.deliveries()} & {"open", "closed"}, "send")
        worker.wait_until(lambda: "\ncondorscope_pending_tickets 0.0" in worker.get("/metrics")[1], "come to rest")
        (incident,) = [incident for incident in deployment.store.incidents() if incident.state != "withdrawn"]

        def answer(action, text):
            assert main([action, incident.id[:8], text, "--config", str(deployment.config)]) == 0

        kill_around_the_comment(worker, tracker, answer)
