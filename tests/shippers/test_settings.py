import time
from pathlib import Path

import msgspec
import pytest

import deploy
from pipeline.settings.kafka import KafkaSettings as WorkerKafkaSettings
from pipeline.settings.load import load_settings as load_worker_settings
from shippers import host
from shippers.errors import ShipError
from shippers.security import client_options
from shippers.settings import KafkaSettings, load_settings


def load(tmp_path, text, encoding="utf-8", flags=None, **variables):
    (tmp_path / "ship.toml").write_text(text, encoding)
    return load_settings(str(tmp_path / "ship.toml"), flags or {}, variables)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_flags_outrank_variables_which_outrank_the_file(tmp_path, encoding):
    text = 'pool = "file"\n[ship]\nhost = "file"\nlog_dir = "file"\n[clickhouse]\nhost = "ignored"\n'
    variables = {"CONDORSCOPE_POOL": "variable", "CONDORSCOPE_SHIP_HOST": "variable"}
    variables |= {
        "CONDORSCOPE_KAFKA_BROKERS": "a:1, [::1]:2",
        "CONDORSCOPE_KAFKA_TLS": "true",
        "CONDORSCOPE_LOGS_YEAR": "1",
    }
    settings = load(tmp_path, text, encoding, {"pool": "flag", "ship.host": None}, **variables)
    assert (settings.pool, settings.ship.host, settings.ship.log_dir) == ("flag", "variable", str(tmp_path / "file"))
    assert (settings.kafka.brokers, settings.kafka.tls) == (("a:1", "[::1]:2"), True)


def test_shipper_and_worker_read_the_same_kafka_table(caplog):
    example = str(Path(deploy.__file__).with_name("shipper") / "ship.toml")
    worker = msgspec.structs.asdict(load_worker_settings(example, environment={}).kafka)
    assert load_settings(example, {}, {}).kafka._asdict().items() <= worker.items()
    every = {f"CONDORSCOPE_KAFKA_{name.upper()}": "1" for name in WorkerKafkaSettings.__struct_fields__}
    load_settings(None, {"kafka.sasl_mechanism": "PLAIN"}, every)
    assert not caplog.messages


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[kafka]\nca_flie = "x"', "did you mean kafka.ca_file"),
        ('brokers = ["a:1"]', "did you mean kafka.brokers"),
        ("[shipper]\nhost = 'a'", r"did you mean \[ship\]"),
        ("[ship]\nzzz = 1", "ship.zzz is unknown"),
        ("[ship]\npoll_seconds = 0", "from 0.01 to 10"),
        ("[ship]\npoll_seconds = nan", "from 0.01 to 10"),
        ("[ship]\nhost = 5", "must be a host name"),
        ('[kafka]\ntls = "maybe"', "true or false"),
        ("[kafka]\nbrokers = []", "at least one"),
        ('[kafka]\nbrokers = ["http://a:1"]', "must be host:port"),
        ('[kafka]\nbrokers = ["a:99999"]', "must be host:port"),
        ('[ship]\nlog_dir = "C:\\condor\\log"', "single quotes"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, text, message):
    with pytest.raises(ShipError, match=message):
        load(tmp_path, text)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"ca_file": "/absent/ca.pem"}, "ca_file /absent/ca.pem: No such file"),
        ({"ca_file": __file__}, "no PEM certificate"),
        ({"cert_file": __file__}, "no matching PEM"),
        ({"key_file": "key"}, "needs kafka.cert_file"),
        ({"username": "ship"}, "needs kafka.password_file"),
        ({"username": "ship", "password_env": "ABSENT_VARIABLE"}, "empty or not set"),
        ({"username": "ship", "sasl_mechanism": "PLAIN"}, "unencrypted"),
        ({"password_env": "HOME"}, "username is not"),
    ],
)
def test_credentials_that_cannot_work_are_refused_before_connecting(settings, message):
    with pytest.raises(ShipError, match=message):
        client_options(KafkaSettings(**settings))


def test_htcondor_names_the_directory_and_the_host_or_else_the_usual_places_do(tmp_path, logs, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(host, "USUAL_LOG_DIRS", ("/absent",))
    with pytest.raises(ShipError, match="give --log-dir"):
        host.log_directory()
    monkeypatch.setattr(host, "USUAL_LOG_DIRS", ("/absent", str(tmp_path)))
    assert host.log_directory() == str(tmp_path)
    program = tmp_path / "condor_config_val"
    program.write_text(f'#!/bin/sh\n[ "$1" = LOG ] && echo {logs} || echo exec7.example.org\n')
    program.chmod(0o755)
    assert (host.log_directory(), host.host_name()) == (str(logs), "exec7.example.org")


@pytest.mark.parametrize(("variable", "zone"), [(":America/Chicago", "America/Chicago"), ("XYZ-5:17", None)])
def test_a_zone_is_named_only_if_it_is_the_one_in_use(variable, zone):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", variable)
        time.tzset()
        found = host.local_timezone()
    time.tzset()
    assert found == zone
