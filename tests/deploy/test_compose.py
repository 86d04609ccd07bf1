"""No container runs here. Compose reads the file, and its commands and settings run on the local servers."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
import yaml
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import ConfigResource
from kafka.errors import KafkaError, TopicAuthorizationFailedError
from msgspec import convert
from msgspec.structs import replace

from deploy.stack.clickhouse import ClickHouseServer
from deploy.stack.kafka import KafkaServer
from deploy.stack.process import Process, free_port
from pipeline.cli.main import build_parser
from pipeline.drivers.stream.connection import client_options
from pipeline.drivers.stream.topics import check_topics
from pipeline.errors import UserError
from pipeline.settings.kafka import KafkaSettings
from pipeline.store.open import open_store
from tests.foreign.rsyslog import MISSING, rsyslog, rsyslogd
from tests.shippers.support import SHIP, clean_environment, lines
from tests.store.accounts import ServerWithAccounts
from tests.support import require, usable

ROOT = Path(__file__).parents[2]
PASSWORDS = ("CLICKHOUSE_WRITER", "CLICKHOUSE_READER", "GRAFANA_ADMIN", "KAFKA_SHIPPER")
SECRETS = [f"CONDORSCOPE_SECRET_{name}" for name in PASSWORDS]
DOCKERFILE = (ROOT / "deploy/Dockerfile").read_text()
PINNED = r"[\w/-]+:\d+\.\d+\.\d+\S*"
ALERT_URL = "https://chat.example.org/hook?key=a$b&c#d"


def run(command, answers="", **variables):
    environment = {"PATH": os.environ["PATH"], "HOME": str(Path.home()), **variables}
    return subprocess.run(command, input=answers, env=environment, capture_output=True, text=True, check=False)


def copy_of_deploy(parent):
    require(shutil.which("openssl"), "needs openssl: apt install openssl")
    return shutil.copytree(ROOT / "deploy", parent / "deploy", ignore=shutil.ignore_patterns("*.env", "tls"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """`deploy/` after its set-up, whose output is in `advice`."""
    copy = copy_of_deploy(tmp_path_factory.mktemp("compose"))
    done = run([copy / "setup.sh"], f"127.0.0.1\nslack\n{ALERT_URL}\n")
    assert done.returncode == 0, done.stderr
    (copy / "advice").write_text(done.stdout)
    return copy


@pytest.fixture(scope="module")
def compose_config(folder):
    program = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    with usable("needs Docker Compose 2.24 or newer: Docker's compose plugin, or conda-forge's docker-compose"):
        done = run([*program, "version", "--short"])
        done.check_returncode()
        version = tuple(map(int, re.findall(r"\d+", done.stdout)[:2]))  # conda-forge's build states none
        assert not version or version >= (2, 24), f"this is {done.stdout}"
    command = [*program, "--file", folder / "compose.yaml", "--profile", "demo", "config", "--format=json"]
    return lambda **variables: run(command, **variables)


@pytest.fixture(scope="module")
def services(compose_config):
    done = compose_config()
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout.replace("$$", "$"))["services"]


@pytest.mark.parametrize("name", [*SECRETS, "CONDORSCOPE_ALERT_TYPE"])
def test_no_password_has_a_default_and_neither_has_the_alert(compose_config, name):
    done = compose_config(**{name: ""})
    assert done.returncode != 0
    assert name in done.stderr


def test_the_set_up_keeps_earlier_passwords_to_itself_and_insists_on_an_answer(tmp_path):
    copy = copy_of_deploy(tmp_path)
    (copy / ".env").write_text(earlier := f"{SECRETS[0]}=from-the-first-release")
    refused = run([copy / "setup.sh"], "192.0.2.7\nemail\n")
    assert (refused.returncode, "CONDORSCOPE_ALERT_EMAIL needs" in refused.stderr) == (1, True)
    assert run([copy / "setup.sh"], "ops@example.org\nmail.example.org:25\n").returncode == 0
    written = {path: path.read_text() for path in (copy / ".env", *copy.glob("tls/*"))}
    assert written[copy / ".env"].startswith(earlier + "\n") and written[copy / ".env"].count(SECRETS[0]) == 1
    assert run([copy / "setup.sh"]).returncode == 0
    assert {path: path.read_text() for path in written} == written
    assert [(copy / name).stat().st_mode & 0o077 for name in (".env", "tls")] == [0, 0]


def test_images_are_pinned_and_ports_are_on_loopback(services):
    images = [service["image"] for service in services.values() if "build" not in service]
    images += re.findall(r"(?m)^FROM (\S+)", DOCKERFILE)
    assert [image for image in images if not re.fullmatch(PINNED, image)] == []
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}


def test_lasting_services_have_a_health_check_and_a_volume(services):
    lasting = {name: service for name, service in services.items() if service["restart"] != "no"}
    assert set(lasting) == {"kafka", "clickhouse", "worker", "grafana"}
    for service in lasting.values():
        assert service["healthcheck"]["test"]
        assert "volume" in [mount["type"] for mount in service["volumes"]]
        assert all(Path(mount["source"]).exists() for mount in service["volumes"] if mount["type"] == "bind")


def test_grafana_gets_what_its_provisioning_names_and_its_alert_has_a_contact_point(services):
    grafana = services["grafana"]
    sources = [Path(mount["source"]) for mount in grafana["volumes"] if "provisioning" in mount["target"]]
    files = {path.name: path for path in sources if path.is_file()}
    provisioning = "".join(path.read_text() for path in [*files.values(), *(p for s in sources for p in s.glob("*"))])
    given = {name for name in grafana["environment"] if name.startswith("CONDORSCOPE")}
    assert set(re.findall(r"\$(CONDORSCOPE_\w+)", provisioning)) == given
    assert re.search(r"(?m)^ +path: (\S+)", provisioning)[1] in [mount["target"] for mount in grafana["volumes"]]
    assert re.search(r"(?m)^ +host: (\S+)", provisioning)[1] in services
    assert "condorscope-stalled" in files["condorscope.yaml"].read_text()
    contact = yaml.safe_load(files["contact-point.yaml"].read_text())
    ((point,), (policy,)) = contact["contactPoints"], contact["policies"]
    (receiver,) = point["receivers"]
    values = [grafana["environment"][name[1:]] for name in (receiver["type"], receiver["settings"]["url"])]
    assert (policy["receiver"], values) == (point["name"], ["slack", ALERT_URL])


def test_the_image_is_not_root_and_is_given_all_that_the_wheel_needs():
    assert int(re.findall(r"(?m)^USER (\S+)", DOCKERFILE)[-1]) != 0
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = {"pyproject.toml", "constraints.txt", project["project"]["readme"], *project["project"]["license-files"]}
    needed |= set(project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"])
    assert {name for line in re.findall(r"(?m)^COPY (?!--)(.*) \S+$", DOCKERFILE) for name in line.split()} == needed
    assert set(re.findall(r"(?m)^!([^/\n]+)", (ROOT / "deploy/Dockerfile.dockerignore").read_text())) == needed


def test_the_systemd_unit_runs_a_worker_on_its_own_port():
    unit = (ROOT / "deploy/condorscope-worker@.service").read_text().replace("%i", "6067")
    _, *words = re.search(r"(?m)^ExecStart=(.*)", unit)[1].split()
    assert vars(build_parser("worker").parse_args(words))["set.worker.listen"] == "127.0.0.1:6067"


class LocalServices:
    """Gives each address in the file a loopback port, and each container path a local one."""

    def __init__(self, services, folder, clickhouse):
        self.services, self.folder = services, folder
        self.addresses = {port: f"127.0.0.1:{free_port()}" for port in ("9092", "19092", "29093", "6066")}
        self.clickhouse = {
            "CONDORSCOPE_CLICKHOUSE_HOST": clickhouse.host,
            "CONDORSCOPE_CLICKHOUSE_PORT": str(clickhouse.port),
        }

    def local(self, text, service):
        for mount in service.get("volumes", []):
            text = text.replace(mount["target"], str(self.folder / mount["source"]))
        return re.sub(r"[\w.]*:(\d{4,5})\b", lambda found: self.addresses[found[1]], text)

    def kafka(self):
        service = self.services["kafka"]
        properties = {
            name.removeprefix("KAFKA_").lower().replace("___", "-").replace("_", "."): self.local(value, service)
            for name, value in service["environment"].items()
            if name.startswith("KAFKA_") and name != "KAFKA_LOG_DIRS"
        }
        return KafkaServer(self.folder / "kafka", properties=properties)

    def process(self, name, words=None):
        service = self.services[name]
        program, *words = words or [*(service.get("entrypoint") or ["condorscope"]), *(service.get("command") or [])]
        command = {"condorscope": [sys.executable, "-m", "pipeline"], "python": [sys.executable]}[program]
        environment = {key: self.local(value, service) for key, value in service["environment"].items()}
        environment |= {"PATH": os.environ["PATH"], **self.clickhouse}
        words = [self.local(word, service) for word in words]
        return Process(name, [*command, *words], self.folder / f"{name}.log", environment)

    def run(self, name, words=None):
        process = self.process(name, words)
        return subprocess.run(process.command, env=process.environment, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def stack(services, tmp_path_factory):
    """The servers, after the services that run once."""
    missing = KafkaServer.missing() or ClickHouseServer.missing()
    require(not missing, missing)
    scratch = tmp_path_factory.mktemp("stack")
    clickhouse = ServerWithAccounts(scratch / "clickhouse")
    clickhouse.environment |= services["clickhouse"]["environment"]
    (scratch / "clickhouse/reader").write_text(services["grafana"]["environment"][SECRETS[1]])
    local = LocalServices(services, scratch, clickhouse)
    with clickhouse, local.kafka():
        for name in ("migrate", "shipper-login", "shipper-login"):
            done = local.run(name)
            assert done.returncode == 0, done.stderr
        yield local, clickhouse


def test_the_services_find_the_demos_storm_as_the_writer_and_show_it_to_the_reader(services, stack):
    local, clickhouse = stack
    health_check = services["worker"]["healthcheck"]["test"][1:]
    assert local.run("worker", health_check).returncode != 0
    with ExitStack() as running:
        worker = running.enter_context(local.process("worker"))
        demo = running.enter_context(local.process("demo"))
        worker.wait_until(lambda: local.run("worker", health_check).returncode == 0, "pass its health check")
        store = running.enter_context(open_store(clickhouse.settings("reader"), None, write=False))
        demo.wait_until(lambda: "\\\\store1" in [found.key for found in store.incidents(pool="demo")], "show a storm")
        doctor = local.run("worker", ["condorscope", "doctor"])
        assert doctor.returncode == 0, doctor.stdout


@pytest.fixture
def ship_toml(folder, stack, tmp_path):
    """The settings that the set-up prints for a shipper."""
    text = "[kafka]" + (folder / "advice").read_text().partition("[kafka]")[2]
    text = text.replace("/etc/condorscope", str(folder / "tls")).replace("127.0.0.1:9092", stack[0].addresses["9092"])
    (tmp_path / "ship.toml").write_text(text)
    return tmp_path / "ship.toml"


def test_the_published_listener_takes_logs_only_over_tls_with_the_password_and_shows_none(stack, ship_toml, tmp_path):
    (tmp_path / "ShadowLog").write_bytes(lines(0, 3))
    flags = ["--once", f"--config={ship_toml}", f"--log-dir={tmp_path}", f"--state-dir={tmp_path / 'state'}"]
    done = subprocess.run([*SHIP, *flags], env=clean_environment(), capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr

    settings = convert(tomllib.loads(ship_toml.read_text())["kafka"], KafkaSettings)
    with closing(KafkaConsumer(**client_options(settings))) as reader, pytest.raises(TopicAuthorizationFailedError):
        reader.assign([place := TopicPartition("condorscope.raw", 0)])
        reader.seek(place, 0)
        reader.poll(20_000)
    with closing(KafkaProducer(**client_options(settings))) as writer, pytest.raises(TopicAuthorizationFailedError):
        writer.send("condorscope.incidents", b"forged").get(20)
    (tmp_path / "wrong").write_text("guess")
    with pytest.raises(UserError, match="refused the password"):
        check_topics(replace(settings, password_file=str(tmp_path / "wrong")))
    for options in ({}, client_options(replace(settings, username=None, password_file=None))):
        with pytest.raises(KafkaError):
            options = {**options, "bootstrap_servers": list(settings.brokers), "request_timeout_ms": 1500}
            with closing(KafkaAdminClient(**options, bootstrap_timeout_ms=1500)) as admin:
                admin.list_topics()


def test_rsyslogs_recipe_logs_in_there(folder, stack, tmp_path):
    require(rsyslogd(), MISSING)
    local, _ = stack
    (tmp_path / "ShadowLog").write_bytes(lines(0, 3))
    login = folder / "tls/ca.pem", (folder / "tls/kafka-password").read_text().strip()
    with closing(KafkaConsumer(bootstrap_servers=local.addresses["19092"], consumer_timeout_ms=60_000)) as reader:
        reader.assign(places := [TopicPartition("condorscope.raw", number) for number in range(8)])
        for place, end in reader.end_offsets(places).items():
            reader.seek(place, end)
        with rsyslog(local.addresses["9092"], "condorscope.raw", tmp_path, tmp_path / "rsyslog", login=login):
            assert json.loads(next(reader).value)["message"].endswith("line 0")


def test_the_broker_syncs_records_and_transactions_before_it_answers(stack):
    with closing(KafkaAdminClient(bootstrap_servers=stack[0].addresses["19092"])) as admin:
        admin.create_topics(["any"], wait_for_metadata=True)  # Kafka's own topics take the same default
        found = admin.describe_configs([ConfigResource("TOPIC", "any", ["flush.messages"])], config_filter="all")
    assert found["topic"]["any"]["flush.messages"]["value"] == "1"
