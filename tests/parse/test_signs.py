import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.parse.signs import signs_of


@pytest.mark.parametrize(
    ("pattern", "signs"),
    [
        (r"via condor_rm|[Rr]emoved by DAGMan", ["via condor_rm", "emoved by DAGMan"]),
        (r"user namespaces? (?:is|are) off", ["user namespace"]),
        (r"\(by user \S+\)$", ["(by user "]),
        (r"[]|(]ab{2}c\x41bc", ["a"]),
        (r"(?i)proxy", [""]),
        (r"proxy|(?:a|b)", ["proxy", ""]),
    ],
)
def test_signs(pattern, signs):
    assert signs_of(pattern) == signs


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(["a", "b", "ab", "b?", "a*", "|", "(?:a|b)", "(ab)?", "[ab]", r"\|", "(?!b)", "a{0,2}"]))
)
def test_whatever_a_pattern_matches_holds_a_sign(parts):
    pattern = "".join(parts)
    for text in ("", "a", "b", "ab", "ba", "aab", "a|b", "abab", "bbaab|"):
        assert not re.search(pattern, text) or any(sign in text for sign in signs_of(pattern))
