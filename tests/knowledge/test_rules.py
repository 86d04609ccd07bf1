import pytest

from pipeline.errors import UserError
from pipeline.knowledge.tables import beginnings_of, load_knowledge, problem_with
from pipeline.settings.core import LogSettings
from pipeline.settings.root import Settings
from tests.core.delivery import Core
from tests.core.scenes import logs, starter

OWN_CAUSE = """
[cause.licence_server]
summary = "no licence is free"
side = "network"
suspects = ["cluster"]
next_step = "Ask for more seats for {job}."
"""


def diagnose(tmp_path, rules, message):
    (tmp_path / "rules.toml").write_text(rules)
    settings = Settings(logs=LogSettings(rules=str(tmp_path / "rules.toml")))
    return Core(settings).feed(*logs(starter=starter(message))).attempts()[0]


def test_the_built_in_rules_pass_the_checks_that_an_admins_must():
    knowledge = load_knowledge()
    assert {rule.id: problem for rule in knowledge.rules.values() if (problem := problem_with(rule, knowledge))} == {}


@pytest.mark.parametrize("pattern", ['ERROR "Prolog: no seat for (?P<file>\\w+)', ".*no seat for (?P<file>\\w+)"])
def test_an_added_rule_goes_before_the_built_in_ones(tmp_path, pattern):
    rules = OWN_CAUSE + f"[[message]]\nid = 'seats'\ncause = 'licence_server'\npattern = '{pattern}'"
    attempt = diagnose(tmp_path, rules, 'ERROR "Prolog: no seat for solver" at line 1')
    assert (attempt.cause, attempt.file, attempt.next_step) == (
        "licence_server",
        "solver",
        "Ask for more seats for 12.3.",
    )


def test_an_override_changes_only_what_it_names(tmp_path):
    rules = "[[message]]\nid = 'oom-hold'\nside = 'execute'\n[cause.out_of_memory]\nnext_step = 'See the wiki.'"
    attempt = diagnose(tmp_path, rules, "Job was held due to OOM event: over")
    assert (attempt.cause, attempt.side, attempt.next_step) == ("out_of_memory", "execute", "See the wiki.")


def test_a_rule_can_be_switched_off(tmp_path):
    assert (
        diagnose(tmp_path, "[[message]]\nid = 'oom-hold'\ndisabled = true", "Job was held due to OOM event").cause
        is None
    )


@pytest.mark.parametrize(
    ("rule", "complaint"),
    [
        ("pattern = 'abc('", "no regular expression"),
        ("pattern = '\\d+ lost'", "must begin with 2 or more plain characters"),
        ("pattern = 'lost|gone'", "inside parentheses"),
        ("pattern = 'lost (?P<errno>\\w+)'", "errno must match digits"),
        ("pattern = 'lost'\ncause = 'disk_ful'", "did you mean disk_full?"),
        ("pattern = 'lost'\nevent = 'exit'", "needs the group (?P<status>"),
        ("pattern = 'lost'\nevent = 'exti'", "no event exti"),
        ("pattern = 'lost'\nside = 'moon'", "'moon'"),
        ("pattern = 'lost'\ncolour = 1", "unknown field `colour`"),
        ("", "missing required field `pattern`"),
        ("pattern = 'lost'\n[[message]]\nid = 'mine'\npattern = 'gone'", "defined twice"),
    ],
)
def test_a_bad_rule_is_named(tmp_path, rule, complaint):
    (tmp_path / "rules.toml").write_text(f"[[message]]\nid = 'mine'\n{rule}")
    with pytest.raises(UserError) as caught:
        load_knowledge(str(tmp_path / "rules.toml"))
    assert "rule mine" in str(caught.value)
    assert complaint in str(caught.value)


def test_an_override_of_the_advice_holds_on_windows_too(tmp_path):
    rules = "[cause.daemon_crash]\nnext_step = 'See the wiki.'"
    assert diagnose(tmp_path, rules, "Caught signal 11: in C:\\condor").next_step == "See the wiki."


def test_an_override_of_a_plugin_rules_pattern_sees_the_whole_reason(tmp_path):
    rules = "[[reason]]\nid = 'url-not-found'\npattern = 'gone: (?P<file>http://\\S+)'"
    attempt = diagnose(tmp_path, rules, "Failed to transfer files: FILETRANSFER:1:gone: http://h/a")
    assert (attempt.summary, attempt.file) == ("the URL does not exist", "http://h/a")


def test_a_sites_own_reason_outranks_the_code(tmp_path):
    rules = OWN_CAUSE + "[[reason]]\nid = 'seats'\ncause = 'licence_server'\npattern = 'no seat'"
    assert diagnose(tmp_path, rules, "Got vacate code=21 subcode=102 reason=no seat").cause == "licence_server"


@pytest.mark.parametrize(
    ("pattern", "beginnings"),
    [
        (r"Got SIG(?:TERM|QUIT)\. ", ["Got SIGTERM", "Got SIGQUIT"]),
        (r"Core: [Cc]ommand", ["Core: C", "Core: c"]),
        (r"Cannot (?P<reason>pull .*|\d+ go|)", ["Cannot pull ", "Cannot ", "Cannot "]),
        (r"Cannot (?:pull|push)?x", ["Cannot "]),
        (r"Cannot (?:a\|b|c)", ["Cannot "]),
        (r"Cannot (?:.*pull|pushes?)", ["Cannot ", "Cannot pushe"]),
        (r"Cannot [a-z]", ["Cannot "]),
    ],
)
def test_every_line_that_a_pattern_matches_has_one_of_its_beginnings(pattern, beginnings):
    assert beginnings_of(pattern) == beginnings
