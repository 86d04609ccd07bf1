"""Stands in for the grid's shippers, which are too many to run here and would have their own hosts' CPU."""

import asyncio
import threading
import time
from contextlib import contextmanager

from aiokafka import AIOKafkaProducer
from tqdm import tqdm

from pipeline.drivers.stream.connection import client_options
from schemas import __version__, wire
from schemas.raw import Heartbeat
from tools.grid.recording import HEARTBEAT, HOUR, POOL


def heartbeats(recording):
    now = time.time()
    return [
        Heartbeat(POOL, host, __version__, now + skew, 0, 0, HEARTBEAT)
        for host, skew in recording.contents.skews.items()
    ]


def send_the_hour(deployment, recording):
    """Puts every record into Kafka, with each host's heartbeats between them."""

    async def send():
        topic, options = deployment.topics.input("assemble"), client_options(deployment.settings.kafka)
        async with AIOKafkaProducer(**options, linger_ms=50, max_batch_size=512 << 10, acks="all") as producer:
            sent = set()
            for second, records in tqdm(recording.seconds(), "sending", HOUR, disable=None):
                if second % HEARTBEAT == 0:
                    records += [(wire.key(beat), wire.encode(beat)) for beat in heartbeats(recording)]
                sent.update([await producer.send(topic, value, key) for key, value in records])
                if len(sent) > 20_000 or second == HOUR:
                    await asyncio.gather(*sent)
                    sent.clear()

    asyncio.run(send())


@contextmanager
def staying_alive(deployment, recording):
    """Keeps the heartbeats coming, or the hosts would rightly get a ticket for their silence."""
    done = threading.Event()

    def beat():
        while not done.wait(HEARTBEAT):
            deployment.send(heartbeats(recording))

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
