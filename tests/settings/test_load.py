import pytest

from pipeline.errors import UserError
from pipeline.settings.load import load_settings
from shippers.settings import load_settings as shipper_settings


def test_flags_outrank_variables_which_outrank_the_file(tmp_path):
    path = tmp_path / "settings.toml"
    path.write_text('\ufeffpool = "file"\n[pair]\nwindow = 1\nmax_waiting = 1\n[logs]\nyear = 2001\n')
    environment = {
        "CONDORSCOPE_CONFIG": str(path),
        "CONDORSCOPE_PAIR_WINDOW": "2",
        "CONDORSCOPE_LOGS_YEAR": "2002",
        "CONDORSCOPE_KAFKA_BROKERS": "a:1, b:2",
    }
    settings = load_settings(None, {"logs.year": 2003, "pool": None}, environment)
    assert (settings.pool, settings.pair.max_waiting, settings.pair.window, settings.logs.year) == ("file", 1, 2, 2003)
    assert list(settings.kafka.brokers) == ["a:1", "b:2"]


@pytest.mark.parametrize(
    ("text", "environment", "complaint"),
    [
        ("[pair]\nwindwo = 1", {}, "unknown setting pair.windwo; did you mean window?"),
        ("[kafak]", {}, "did you mean kafka?"),
        ("", {"CONDORSCOPE_PAIR_WINDWO": "1"}, "did you mean CONDORSCOPE_PAIR_WINDOW?"),
        ("[pair]\nwindow = -1", {}, "`pair.window`"),
        ("[pair", {}, "is not valid TOML"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, text, environment, complaint):
    (tmp_path / "settings.toml").write_text(text)
    with pytest.raises(UserError) as caught:
        load_settings(tmp_path / "settings.toml", None, environment)
    assert complaint in str(caught.value)


def test_a_relative_path_is_taken_from_where_it_was_given(tmp_path):
    path = tmp_path / "settings.toml"
    path.write_text(
        '[logs]\nrules = "rules.toml"\n[kafka]\nca_file = "/etc/ca.pem"\npassword_file = "secrets/kafka"\n'
        '[ship]\nstate_dir = "state"\n'
        '[tickets.targets.ops]\ntype = "jira"\nsecret_file = "token"\nfields = { directory = "Ops" }\n'
    )
    settings = load_settings(path, {"tickets.directory": "out"}, {})
    assert (settings.logs.rules, settings.kafka.ca_file) == (str(tmp_path / "rules.toml"), "/etc/ca.pem")
    target = settings.tickets.targets["ops"]
    assert (target["secret_file"], target["fields"]) == (str(tmp_path / "token"), {"directory": "Ops"})
    assert settings.tickets.directory == "out"
    shipper = shipper_settings(str(path), {}, {})
    assert shipper.kafka.password_file == settings.kafka.password_file == str(tmp_path / "secrets/kafka")
    assert shipper.ship.state_dir == str(tmp_path / "state")
