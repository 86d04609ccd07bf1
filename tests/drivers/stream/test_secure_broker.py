"""A worker over TLS and SCRAM, with no more rights than docs/operations.md lists."""

from contextlib import closing

import pytest
from kafka import KafkaAdminClient
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ACLResourcePatternType, ResourcePattern, ResourceType
from msgspec.structs import replace

from deploy.stack.kafka import KafkaServer
from pipeline.drivers.stream.topics import check_topics
from pipeline.errors import UserError
from tests.certificates import issue
from tests.drivers.stream.samples import one_storm
from tests.support import require

PASSWORD = "correct-horse-battery"
RIGHTS = {
    ResourceType.TOPIC: [ACLOperation.READ, ACLOperation.WRITE, ACLOperation.DESCRIBE_CONFIGS],
    ResourceType.GROUP: [ACLOperation.READ],
    ResourceType.TRANSACTIONAL_ID: [ACLOperation.WRITE],
}


@pytest.fixture
def broker(tmp_path):
    require(not KafkaServer.missing(), KafkaServer.missing())
    issue(tmp_path, "broker", issue(tmp_path, "ca"))
    login = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": str(tmp_path / "broker.both"),
        "sasl.enabled.mechanisms": "SCRAM-SHA-512",
        "listener.name.scram.scram-sha-512.sasl.jaas.config": login,
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",  # the plain listener
    }
    user = ["--add-scram", f"SCRAM-SHA-512=[name=worker,password={PASSWORD}]"]
    with KafkaServer(tmp_path / "kafka", {"SCRAM": "SASL_SSL"}, properties, user) as server:
        yield server


def grant(broker, prefix):
    rules = [
        ACL(
            "User:worker",
            "*",
            right,
            ACLPermissionType.ALLOW,
            ResourcePattern(kind, prefix, ACLResourcePatternType.PREFIXED),
        )
        for kind, rights in RIGHTS.items()
        for right in rights
    ]
    with closing(KafkaAdminClient(bootstrap_servers=broker.address)) as admin:
        assert not admin.create_acls(rules)["failed"]


def test_logs_become_a_ticket(broker, deploy, tmp_path, unique_name):
    deployment = deploy(broker=broker, kafka={"partitions": 1}, tickets={"settle": 0, "backfill": True})
    grant(broker, f"{unique_name}.")
    secure = {"ca_file": str(tmp_path / "ca.pem"), "username": "worker", "password_file": str(tmp_path / "password")}
    variables = {"brokers": broker.addresses["SCRAM"], **secure}
    deployment.environment |= {f"CONDORSCOPE_KAFKA_{name.upper()}": value for name, value in variables.items()}
    (tmp_path / "password").write_text(PASSWORD)
    worker = deployment.worker()
    deployment.send(one_storm())
    deployment.drain()
    worker.wait_until(lambda: list(deployment.directory.glob("tickets/*.md")), "write a ticket")
    assert "horse" not in worker.output()

    (tmp_path / "password").write_text("incorrect-horse")
    with pytest.raises(UserError, match="refused the password of user worker"):
        check_topics(replace(deployment.settings.kafka, brokers=(broker.addresses["SCRAM"],), **secure))
