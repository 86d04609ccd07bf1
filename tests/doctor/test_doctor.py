import json
import time

import pytest
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ResourcePattern, ResourceType

from deploy.stack.clickhouse import ClickHouseServer
from deploy.stack.deployment import Deployment
from deploy.stack.kafka import KafkaServer
from deploy.stack.process import free_port
from pipeline.cli.main import main
from pipeline.doctor.brokers import check_kafka
from pipeline.doctor.pool import check_deliveries, check_hosts
from pipeline.doctor.sources import check_sources_heard
from pipeline.doctor.stores import check_store
from pipeline.drivers.stream.topics import admin_client, create_topics
from pipeline.settings.detect import DetectSettings
from pipeline.settings.kafka import KafkaSettings
from schemas.raw import Heartbeat
from schemas.records import Delivery, HostStatus
from tests.store.accounts import ServerWithAccounts
from tests.support import require


def doctor(capsys, config, *flags):
    """The exit status, and by subject the checks that are not ok."""
    status = main(["doctor", "--json", "--config", str(config), *flags])
    checks = json.loads(capsys.readouterr().out)["checks"]
    return status, {c["subject"]: f"{c['status']} {c['message']}" for c in checks if c["status"] != "ok"}


def written(folder, text):
    (folder / "settings.toml").write_text(text)
    return folder / "settings.toml"


def test_it_leads_from_empty_servers_to_a_working_deployment(kafka, clickhouse, unique_name, tmp_path, capsys):
    deployment = Deployment(kafka, clickhouse, tmp_path, unique_name, tickets={"directory": str(tmp_path / "t")})
    status, faults = doctor(capsys, deployment.config)
    assert (status, set(faults)) == (1, {"topics", "tables"})
    assert all("condorscope migrate" in fault for fault in faults.values())
    with deployment:
        status, faults = doctor(capsys, deployment.config)
        assert (status, set(faults)) == (1, {"workers", "hosts"})
        assert "condorscope worker" in faults["workers"] and "condorscope ship" in faults["hosts"]
        deployment.worker().start()
        deployment.send([Heartbeat("default", "exec1", "1", time.time(), 0, 0, 30)])
        deployment.drain()
        assert doctor(capsys, deployment.config) == (0, {})
        deployment.send([(b"key", b"\xff\x00 no record")])
        deployment.drain()
        status, faults = doctor(capsys, deployment.config)
        assert (status, set(faults)) == (0, {"dead letters"})


def test_servers_that_are_down_are_each_named(tmp_path, capsys):
    port = free_port()
    text = f"""kafka.brokers = ["127.0.0.1:{port}"]
        clickhouse.port = {port}
        tickets.targets.alerts = {{type = "alertmanager", url = "http://127.0.0.1:{port}"}}"""
    status, faults = doctor(capsys, written(tmp_path, text))
    assert (status, set(faults)) == (1, {"brokers", "clickhouse", "tickets"})
    assert "kafka.brokers" in faults["brokers"] and "clickhouse.host" in faults["clickhouse"]


@pytest.mark.parametrize(
    ("text", "subject", "advice"),
    [
        ("kafka.brokrs = []", "settings", "did you mean brokers?"),
        ("ship.logdir = 'x'", "settings", "did you mean ship.log_dir?"),
        ("logs.timezone = 'Berlin'", "settings", "did you mean Europe/Berlin?"),
        ("logs.rules = 'absent.toml'", "rules", "absent.toml"),
        ("clickhouse.password_file = '{folder}/settings.toml'", "secrets", "chmod o-r"),
        ("tickets.dry_run = true", "tickets", "turn it off"),
    ],
)
def test_a_faulty_setting_comes_with_its_fix(tmp_path, capsys, text, subject, advice):
    config = written(tmp_path, text.format(folder=tmp_path))
    config.chmod(0o644)
    assert advice in doctor(capsys, config, "--store", str(tmp_path / "absent"))[1][subject]


def test_an_account_that_cannot_serve_workers_is_told_what_it_lacks(tmp_path):
    require(not ClickHouseServer.missing(), ClickHouseServer.missing())
    with ServerWithAccounts(tmp_path) as server:
        elsewhere = server.settings("writer")
        elsewhere.clickhouse.database = "other"
        writer, reader, stranger = (
            next(check for check in check_store(settings, None) if check.subject == "grants")
            for settings in (server.settings("writer"), server.settings("reader"), elsewhere)
        )
    assert (writer.status, reader.status, stranger.status) == ("ok", "fail", "fail")
    assert "read-only" in reader.message
    assert "GRANT SELECT, INSERT, " in stranger.message and "ON other.* TO condorscope_writer" in stranger.message


def test_a_kafka_user_who_may_not_write_is_told(tmp_path):
    require(not KafkaServer.missing(), KafkaServer.missing())
    properties = {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found": "true",
    }
    with KafkaServer(tmp_path, properties=properties) as server:
        settings = KafkaSettings(brokers=(server.address,), partitions=1)
        create_topics(settings)
        topic = ResourcePattern(ResourceType.TOPIC, "condorscope.halves")
        allowed = (ACLOperation.READ, ACLOperation.DESCRIBE_CONFIGS)
        with admin_client(settings) as admin:
            admin.create_acls([ACL("User:ANONYMOUS", "*", right, ACLPermissionType.ALLOW, topic) for right in allowed])

        def told():
            return any(c.status == "fail" and "write condorscope.halves" in c.message for c in check_kafka(settings))

        server.wait_until(told, "apply the ACLs", timeout=30)


def host(name, silence, **more):
    return HostStatus(pool="p", host=name, last_heard=1e9 - silence, **{"heartbeat_interval": 30, **more})


def test_silent_lagging_and_skewed_hosts_are_named():
    hosts = [
        host("fine", 10),
        host("retired", 30 * 86400),
        host("idle-rsyslog", 9000, heartbeat_interval=None),
        host("down", 600),
        host("slow", 10, lag_bytes=5_000_000),
        host("early", 10, clock_error=-420),
    ]
    checks = list(check_hosts(hosts, DetectSettings(), 1e9))
    assert [(check.status, check.message.partition(". ")[0]) for check in checks] == [
        ("warn", "silent: down (10 min)"),
        ("warn", "behind: slow (5,000,000 bytes)"),
        ("warn", "early (7 min slow)"),
    ]


def test_a_wholly_silent_pool_is_a_fault_in_one_short_line():
    (check,) = check_hosts([host(f"exec{number}", 600) for number in range(2500)], DetectSettings(), 1e9)
    assert check.status == "fail"
    assert "and 2,495 more" in check.message


def test_it_says_why_tickets_are_held_back():
    rows = [("history", "it is too old"), ("silenced", "a silence covers it"), ("waiting", None), ("open", None)]
    deliveries = [
        Delivery(pool="p", incident_id=state, target="jira", state=state, updated=0, reason=why) for state, why in rows
    ]
    assert [(check.status, check.message) for check in check_deliveries(deliveries)] == [
        ("warn", "1 incident held back from jira, as history: it is too old"),
        ("ok", "1 incident held back from jira, as silenced: a silence covers it"),
    ]


def test_undelivered_tickets_are_counted_by_target():
    deliveries = [
        Delivery(pool="p", incident_id=str(number), target=target, state=state, updated=number, error=f"HTTP {number}")
        for number, (target, state) in enumerate([("jira", "failed"), ("jira", "retrying"), ("mail", "open")], 500)
    ]
    (check,) = check_deliveries(deliveries)
    assert check.message.startswith("2 tickets not delivered to jira, lately: HTTP 501")


def test_a_submit_host_that_sends_no_event_log_is_told_the_setting():
    heard = [("ap1", ["shadow", "events", "epochs"]), ("ap2", ["shadow", "epochs"]), ("elsewhere", ["starter"])]
    (check,) = check_sources_heard(heard)
    assert "comes from ap2: set EVENT_LOG = $(LOG)/EventLog" in check.message
