"""Which incidents a silence or a routing rule applies to."""

import pytest

from pipeline.patterns import culprit_matches
from pipeline.settings.tickets import Match, TargetSettings
from pipeline.tickets.matching import is_routed, silence_matches
from schemas.records import MAX_NAMES
from schemas.silence import Silence
from tests.tickets.bench import storm


@pytest.mark.parametrize(
    ("kind", "key", "pattern", "matches"),
    [
        ("execute_host", "exec2.example.org", "exec2", True),
        ("execute_host", "exec2.example.org", "EXEC?", True),
        ("execute_host", "exec2", "exec2.example.org", True),
        ("execute_host", "exec20.example.org", "exec2", False),
        ("execute_host", "exec2.example.org", "exec2.other.org", False),
        ("execute_host", "exec2", "*.example.org", False),
        ("execute_host", "192.0.2.7", "192", False),
        ("file_server", r"\\files1.example.org", "files1", True),
        ("file_server", r"\\files1", r"\\files1.example.org", True),
        ("cluster", "submit1.example.org#12", "submit1#12", True),
        ("cluster", "submit1.example.org#12", "submit1", False),
        ("job", "submit1.example.org#12.3", "submit1#12.*", True),
        ("job", "submit1.example.org#12.3", "submit1#12", False),
        ("file", "exec2.tar", "exec2", False),
        ("owner", "a.smith", "a", False),
    ],
)
def test_a_host_may_be_named_without_its_domain(kind, key, pattern, matches):
    assert culprit_matches(kind, key, pattern) == matches


@pytest.mark.parametrize(("field", "unnamed"), [("owner", "without_owner"), ("site", "without_site")])
@pytest.mark.parametrize(
    ("names", "others", "brought_in", "kept_out"),
    [
        (("north",), 0, True, True),
        (("north", "south"), 0, True, False),
        (("north",), 3, True, False),
        (tuple(f"north{number}" for number in range(MAX_NAMES)), 0, True, False),
        (("south",), 0, False, False),
        ((), 3, False, False),
    ],
)
def test_one_name_brings_an_incident_in_and_only_all_keep_it_out(field, unnamed, names, others, brought_in, kept_out):
    incident, rule = storm(0, **{f"{field}s": names, unnamed: others}), (Match(**{f"{field}s": ("North*",)}),)
    assert is_routed(incident, TargetSettings(only=rule)) == brought_in
    assert is_routed(incident, TargetSettings(unless=rule)) != kept_out
    assert silence_matches(Silence(id="s", starts=0, ends=1, updated=0, **{field: "north*"}), incident) == kept_out
