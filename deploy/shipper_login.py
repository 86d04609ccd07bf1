"""Gives the compose file's broker the user `shipper`, who may write raw records and nothing else.

Every HTCondor host holds that password, so it must not open the other hosts' logs, the state or the tickets.
"""

import os
import sys

from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ResourcePattern,
    ResourceType,
    UserScramCredentialUpsertion,
)

from pipeline.drivers.stream.topics import admin_client
from pipeline.errors import UserError
from pipeline.settings.kafka import KafkaSettings
from pipeline.settings.load import load_settings
from schemas.wire import raw_topic

USER = "shipper"


def admit_shippers(settings: KafkaSettings, password: str) -> None:
    topic = ResourcePattern(ResourceType.TOPIC, raw_topic(settings.topic_prefix))
    with admin_client(settings) as admin:
        login = admin.alter_user_scram_credentials([UserScramCredentialUpsertion(USER, "SCRAM-SHA-512", password)])
        right = admin.create_acls([ACL(f"User:{USER}", "*", ACLOperation.WRITE, ACLPermissionType.ALLOW, topic)])
    if refusal := login[USER] or right["failed"]:
        raise UserError(f"Kafka refused to set up the user {USER}: {refusal}")
    print(f"Kafka: the user {USER} may write to {topic.resource_name}")


if __name__ == "__main__":
    try:
        admit_shippers(load_settings().kafka, os.environ["CONDORSCOPE_SECRET_KAFKA_SHIPPER"])
    except UserError as error:
        sys.exit(f"condorscope: {error}")
