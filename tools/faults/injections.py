"""The faults. Each is a generator: it breaks something, yields the seconds that this lasts, and mends it."""

import json
from contextlib import closing, contextmanager

from kafka import KafkaConsumer, TopicPartition

from pipeline.drivers.stream.connection import client_options
from schemas import wire
from schemas.raw import Chunk

MIN_WORKERS, MAX_WORKERS = 2, 4
SECRET = "hunter2hunter2"


class Busy(Exception):
    """All that this fault could strike is already struck."""


class Injector:
    def __init__(self, deployment, kafka, clickhouse, tracker, pool, program):
        self.deployment, self.program = deployment, program
        self.kafka, self.clickhouse, self.tracker, self.pool = kafka, clickhouse, tracker, pool
        self.workers = [deployment.worker(program) for _ in range(MIN_WORKERS)]
        self.shippers = {
            host: deployment.shipper(folder, pool.name, host, "--timezone=UTC") for host, folder in pool.folders.items()
        }
        self.sent_malformed = 0
        self._malformed = []
        self._struck = []

    def crashed(self):
        """The processes that have ended though no fault ended them."""
        everyone = [self.kafka, self.clickhouse, *self.workers, *self.shippers.values()]
        return [process for process in everyone if process not in self._struck and not process.running]

    @contextmanager
    def _one_of(self, random, candidates):
        free = [candidate for candidate in candidates if candidate not in self._struck]
        if not free:
            raise Busy
        self._struck.append(chosen := random.choice(free))
        yield chosen
        self._struck.remove(chosen)

    def _kill(self, random, candidates, shortest, longest):
        with self._one_of(random, candidates) as process:
            process.kill()
            yield random.uniform(shortest, longest)
            process.launch()

    def _freeze(self, random, candidates, longest):
        with self._one_of(random, candidates) as process:
            process.freeze()
            yield random.uniform(longest / 4, longest)
            process.thaw()

    def kill_worker(self, random):
        return self._kill(random, self.workers, 0, 6)

    def freeze_worker(self, random):
        """Mostly for longer than its session, so that it wakes with partitions that are no longer its own."""
        return self._freeze(random, self.workers, 4 * self.deployment.settings.worker.session_timeout)

    def worker_joins_or_leaves(self, random):
        if len(self.workers) == MIN_WORKERS or (len(self.workers) < MAX_WORKERS and random.random() < 0.5):
            self.workers.append(self.deployment.worker(self.program))
        else:
            with self._one_of(random, self.workers) as worker:
                self.workers.remove(worker)
                worker.stop()
        yield 0

    def kill_shipper(self, random):
        return self._kill(random, self.shippers.values(), 0, 8)

    def freeze_shipper(self, random):
        return self._freeze(random, self.shippers.values(), 12)

    def rotate_while_shipper_is_down(self, random):
        with self._one_of(random, self.shippers.values()) as shipper:
            host = next(host for host, own in self.shippers.items() if own is shipper)
            shipper.kill()
            for _ in range(random.randint(1, 3)):
                yield random.uniform(0.5, 2)
                self.pool.rotate(host)
            shipper.launch()

    def restart_kafka(self, random):
        """Every host's logs rotate during the outage."""
        with self._one_of(random, [self.kafka]):
            random.choice([self.kafka.kill, self.kafka.stop])()
            yield random.uniform(0, 2)
            for host in self.shippers:
                self.pool.rotate(host)
            self.kafka.launch()
            while self.kafka.running and not self.kafka.ready():
                yield 0.5
            yield 2

    def restart_clickhouse(self, random):
        return self._kill(random, [self.clickhouse], 4, 8)

    def freeze_clickhouse(self, random):
        return self._freeze(random, [self.clickhouse], 2 * self.deployment.settings.clickhouse.timeout)

    def fail_tracker(self, random):
        with self._one_of(random, [self.tracker]):
            self.tracker.down = True
            yield random.uniform(2, 15)
            self.tracker.down = False

    def repeat_records(self, random):
        """Sends a stretch of the raw topic again."""
        with self._one_of(random, [self.kafka]):
            settings, topic = self.deployment.settings.kafka, self.deployment.topics.input("assemble")
            with closing(KafkaConsumer(**client_options(settings), fetch_max_wait_ms=50)) as consumer:
                ends = consumer.end_offsets([TopicPartition(topic, number) for number in range(settings.partitions)])
                if not (used := sorted(place for place, end in ends.items() if end)):
                    raise Busy
                place = random.choice(used)
                consumer.assign([place])
                consumer.seek(place, int(random.random() * ends[place]))
                records = consumer.poll(10_000, max_records=random.randint(20, 200))[place]
            self._send([(record.key, record.value) for record in records])
        yield 0

    def send_malformed(self, random):
        with self._one_of(random, [self.kafka]):
            chunk = Chunk(self.pool.name, random.choice(list(self.shippers)), "ShadowLog", "f", 0, b"line\n" * 99, 1.0)
            whole = wire.encode(chunk)
            values = [
                b"",
                random.randbytes(200),
                whole[:-5],
                whole.replace(b'"offset":0', b'"offset":-1'),
                wire.MAGIC + b"\x63" + whole[4:],
                json.dumps({"message": f"https://user:{SECRET}@files.example.org/"}).encode(),
            ]
            self._malformed += values
            self._send([(wire.key(chunk), value) for value in values])
        yield 0

    def _send(self, records):
        self.deployment.send(records)
        self.sent_malformed += sum(value in self._malformed for _, value in records)


# How often each comes, relatively.
WEIGHTS = {
    Injector.kill_worker: 16,
    Injector.freeze_worker: 12,
    Injector.worker_joins_or_leaves: 12,
    Injector.kill_shipper: 10,
    Injector.freeze_shipper: 8,
    Injector.rotate_while_shipper_is_down: 8,
    Injector.restart_kafka: 5,
    Injector.restart_clickhouse: 8,
    Injector.freeze_clickhouse: 3,
    Injector.fail_tracker: 6,
    Injector.repeat_records: 7,
    Injector.send_malformed: 5,
}
