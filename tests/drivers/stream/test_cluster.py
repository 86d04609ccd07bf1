"""`migrate` on a cluster as sites have them: three brokers with one down, a policy on topics, and ACLs."""

import subprocess
from contextlib import ExitStack, closing
from glob import glob

import pytest
from kafka import KafkaAdminClient
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ConfigResource, ResourcePattern, ResourceType

from deploy.stack.kafka import KafkaServer
from deploy.stack.process import LOOPBACK, free_port
from pipeline.drivers.stream.topics import check_topics, create_topics
from pipeline.errors import UserError
from pipeline.settings.kafka import KafkaSettings
from tests.support import require, usable

# Confluent Cloud's least segment, for topics whose name starts with `hosted`.
POLICY = """
public class Policy implements org.apache.kafka.server.policy.CreateTopicPolicy {
    public void validate(RequestMetadata topic) {
        long bytes = Long.parseLong(topic.configs().getOrDefault("segment.bytes", "104857600"));
        if (topic.topic().startsWith("hosted") && bytes < 52428800)
            throw new org.apache.kafka.common.errors.PolicyViolationException("segment.bytes is too small");
    }
    public void configure(java.util.Map<String, ?> settings) {}
    public void close() {}
}
"""
ACLS = {
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "allow.everyone.if.no.acl.found": "true",
}


def broker_only(folder, number, controller):
    endpoint = f"PLAINTEXT://{LOOPBACK}:{free_port()}"
    own = {"node.id": number, "process.roles": "broker", "listeners": endpoint, "advertised.listeners": endpoint}
    voters = {"controller.quorum.voters": controller.properties["controller.quorum.voters"]}
    return KafkaServer(folder / f"kafka{number}", properties={**ACLS, **own, **voters})


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    require(not KafkaServer.missing(), KafkaServer.missing())
    folder = tmp_path_factory.mktemp("cluster")
    first = KafkaServer(
        folder / "kafka1", properties={**ACLS, "create.topic.policy.class.name": "Policy"}, plugins=folder
    )
    (folder / "Policy.java").write_text(POLICY)
    with usable("needs Java's compiler: apt install default-jdk-headless"):
        path = ":".join(glob(first.classes.partition(":")[0]))
        javac = ["java", "-m", "jdk.compiler/com.sun.tools.javac.Main"]
        subprocess.run([*javac, "-cp", path, folder / "Policy.java"], check=True)
    with ExitStack() as running:
        *_, last = [running.enter_context(one) for one in (first, *(broker_only(folder, n, first) for n in (2, 3)))]
        last.stop()
        admin = running.enter_context(closing(KafkaAdminClient(bootstrap_servers=first.address)))
        first.wait_until(
            lambda: any(one["is_fenced"] for one in admin.describe_cluster()["brokers"]), "lose a broker", 30
        )
        yield first, admin


def settings_for(cluster, prefix):
    return KafkaSettings(brokers=(cluster[0].address,), topic_prefix=prefix, partitions=1)


def config(cluster, topic, name):
    found = cluster[1].describe_configs([ConfigResource("TOPIC", topic, [name])], config_filter="all")
    return found["topic"][topic].get(name, {}).get("value")


def allow_only(cluster, topic, *rights):
    place = ResourcePattern(ResourceType.TOPIC, topic)
    rules = [ACL("User:ANONYMOUS", "*", right, ACLPermissionType.ALLOW, place) for right in rights]
    assert not cluster[1].create_acls(rules)["failed"]


def refusal(cluster, call, settings):
    """ACLs take a moment to reach every broker."""
    said = []

    def refused():
        try:
            call(settings)
        except UserError as error:
            said.append(str(error))
        return said

    cluster[0].wait_until(refused, "refuse", 10)
    return said[0]


def test_a_broker_that_is_down_still_gets_its_replicas(cluster):
    assert create_topics(settings_for(cluster, "down"))[0] == "created topic down.raw with 3 replicas"
    (topic,) = cluster[1].describe_topics(["down.raw"])
    assert sorted(topic["partitions"][0]["replica_nodes"]) == [1, 2, 3]
    assert config(cluster, "down.raw", "min.insync.replicas") == "2"
    assert config(cluster, "down.pair-state", "segment.bytes") == str(8 << 20)


def test_a_cluster_that_refuses_small_segments_keeps_its_own(cluster):
    assert "refuses small segments" in create_topics(settings := settings_for(cluster, "hosted"))[-1]
    assert check_topics(settings) == 1


def test_a_refused_change_is_an_error(cluster):
    cluster[1].create_topics({"locked.raw": {"num_partitions": 1, "replication_factor": 1}}, wait_for_metadata=True)
    allow_only(cluster, "locked.raw", ACLOperation.READ, ACLOperation.DESCRIBE_CONFIGS)
    with pytest.raises(UserError, match=r"refused to set message.timestamp.type=\w+ on locked.raw.*Authoriz"):
        create_topics(settings_for(cluster, "locked"))


def test_a_topic_whose_settings_are_hidden_does_not_pass_the_check(cluster):
    create_topics(settings := settings_for(cluster, "hidden"))
    allow_only(cluster, "hidden.pair-state", ACLOperation.READ)
    assert "topic hidden.pair-state: grant this user DescribeConfigs" in refusal(cluster, check_topics, settings)
