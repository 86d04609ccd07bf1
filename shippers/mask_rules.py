"""Finds the secrets within one line. A command may keep its program, and an attribute its name."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from shippers.mask_urls import URL, Span, url_secrets

_REST = rb"([^\n]*[^\r\n])?"
# A program's path ends at the first space, except in quotes and in the folders that Windows itself names with one.
_PROGRAM = rb'(?:"[^"\n]{0,260}"|(?:Program Files(?: \(x86\))?|Documents and Settings|[^ \n])*)'
_PRIVATE = b"Capability ClaimId ClaimIds ClaimIdList ChildClaimIds TransferKey Env Environment Args Arguments".split()
# What HTCondor writes before `: COMMAND`, and before `: SECRET`.
_BEFORE_COMMAND = (
    b"Attempting to run",
    b"batch file, running",
    b"Running",
    b"Runnning",
    b"executing with singularity",
    b"singularity test job",
)
_BEFORE_SECRET = (
    *(b" args", b" Args", b" arguments", b"arguments from job ad"),
    *(b"New env", b"and environment", b"environment from JobAd", b"Environment attribute"),
    b"IOProxyHandler: request",
    # An inherited socket is logged with its session key, whole and then piece by piece.
    *(b"CONDOR_INHERIT", b"PRIVATE_INHERIT", b"more StreamCryptoState", b"remaining sock info"),
)
_ERRNO_TEXT = re.compile(rb': [A-Z][A-Za-z/ -]{5,60}(?:" at line \d+ in file .*|\.?)$')
_PUBLIC_CLAIM_ID = re.compile(rb'"<[^>"]*>#\d+#\d+#\.\.\."')


def _last_group(found: re.Match[bytes]) -> list[Span]:
    return [found.span(found.lastindex)] if found.lastindex else []


def _command_arguments(found: re.Match[bytes]) -> list[Span]:
    line = found.string[found.string.rfind(b"\n", 0, found.start()) + 1 : found.end()]
    return _last_group(found) if b"About to exec " in line or b"Using wrapper " in line else []


def _after(labels: tuple[bytes, ...]) -> bytes:
    """A pattern for `LABEL: ` that starts at the colon, so that one pass serves all labels."""
    endings = b"".join({label[-1:] for label in labels})
    return rb": (?<=[%b]: )(?:%b)" % (endings, b"|".join(rb"(?<=%b: )" % re.escape(label) for label in labels))


def _before_quote(found: re.Match[bytes]) -> list[Span]:
    """`Failed to run 'PROGRAM ARGUMENTS' errno=2 REASON`."""
    start, end = found.span(1)
    close = (found[1] or b"").rfind(b"' errno=")
    return [(start, start + close if close >= 0 else end)]


def _before_reason(found: re.Match[bytes]) -> list[Span]:
    """`with arguments ARGUMENTS: REASON`, where the arguments may hold colons too."""
    start, end = found.span(1)
    text = found[1] or b""
    reason = max(text.rfind(b"(errno="), text.rfind(b"glexec call exited with status "))
    colon = text.rfind(b": ", 0, reason) if reason >= 0 else text.rfind(b": ")
    if colon >= 0 and (reason >= 0 or _ERRNO_TEXT.match(text, colon)):
        end = start + colon
    return [(start, end)]


def _before_failed(found: re.Match[bytes]) -> list[Span]:
    """`Create_Process(PROGRAM,ARGUMENTS, ...) failed`."""
    start, end = found.span(1)
    close = (found[1] or b"").rfind(b", ...)")
    return [(start, start + close if close >= 0 else end)]


def _attribute_value(found: re.Match[bytes]) -> list[Span]:
    start, end = found.span(1)
    value = found[1] or b""
    if _PUBLIC_CLAIM_ID.fullmatch(value):
        return []
    quoted = len(value) > 1 and value[:1] == value[-1:] == b'"'
    return [(start + 1, end - 1) if quoted else (start, end)]


class Rule(NamedTuple):
    signs: tuple[bytes, ...]  # without one of these texts the pattern finds no secret
    pattern: bytes
    secrets: Callable[[re.Match[bytes]], list[Span]] = _last_group
    runs_on: bool = False  # the secret is a job's own text, which may hold line breaks
    names_attribute: bool = False  # it goes by an attribute's name, which stands outside the string


# Each pattern begins with plain text, which `re` finds with a fast substring search, unlike one alternation of them
# all. Each consumes what it scans, which keeps the time linear.
RULES = (
    # A claim id ends in its secret, unless it is the public `#...` form. A 6.6 capability is one number.
    Rule((b">#", b"&gt;#"), rb"#(?:(?<=>#)|(?<=&gt;#))(?:\d+#\d+#(?:\[[^\]\n>]*\])?([0-9A-Za-z]*)|(\d+)(?![\d#]))"),
    Rule((b"to exec ",), rb"to exec " + _PROGRAM + rb" ?" + _REST, _command_arguments, runs_on=True),
    Rule(
        (b"to run: ", b"ning: ", b"singularity"),
        _after(_BEFORE_COMMAND) + _PROGRAM + rb" ?" + _REST,
        runs_on=True,
    ),
    Rule(
        (b"rgs: ", b"rguments", b"nv: ", b"nvironment", b"request: ", b"_INHERIT", b"State: ", b"sock info: "),
        _after(_BEFORE_SECRET) + _REST,
        runs_on=True,
    ),
    Rule((b"Failed to run '",), rb"Failed to run '" + _PROGRAM + rb" ?" + _REST, _before_quote),
    Rule((b"with arguments ",), rb"with arguments " + _REST, _before_reason, runs_on=True),
    Rule((b" Args=",), rb"Args=(?<= Args=)" + _REST, runs_on=True),
    Rule((b"BinaryType",), rb"BinaryType is -?\d+ : arguments " + _REST, runs_on=True),
    Rule((b"singularity",), rb"Runnning singularity test for job " + _PROGRAM + rb" ?" + _REST, runs_on=True),
    Rule((b"Env from job ",), rb"Env from job [^=\n]*=?" + _REST, runs_on=True),
    Rule(
        (b"_Process(",),
        rb"Create_Process\([^,)\n]*(?:\)\\[^,)\n]*)*(?:," + _REST + b")?",
        _before_failed,
        runs_on=True,
    ),
    # A value given to Docker may hold spaces, so nothing after the first one can be trusted.
    Rule((b" -e ", b" --env"), rb"-e(?:(?<= -e) |(?<= --e)nv[ =])['\"]?\w+=" + _REST),
    Rule(
        (b" = ",),
        rb"= (?<=[adestvy] = )(?:%b)" % b"|".join(rb"(?<=%b = )" % name for name in _PRIVATE) + _REST,
        _attribute_value,
        runs_on=True,
        names_attribute=True,
    ),
    # The same attributes in JSON and XML.
    Rule(
        (b'":', b'"><'),
        rb'"(?:%b|_condor_priv\w*)"(?:: ?"((?:[^"\\\n]|\\.)*)|><[se]>([^<\r\n]*))' % b"|".join(_PRIVATE),
        names_attribute=True,
    ),
    Rule((b"_condor_priv",), rb"_condor_priv\w*(?: ?= ?" + _REST + b")?", _attribute_value, names_attribute=True),
    Rule((b"ey=",), rb"y=(?<=[Kk]ey=)['\"]?([0-9A-Fa-f]+#[0-9A-Fa-f]+)"),
    Rule((b"KEYPRINTF",), rb"KEYPRINTF: (?:\[\d+\] )?" + _REST),
    Rule((b"://",), URL, url_secrets),
    Rule((b"X-Amz-",), rb"X-Amz-(?:Signature|Credential|Security-Token)(?:=|: ?|%3[Dd])([^\s&\"')|]+)"),
    Rule(
        (b"zation:",),
        rb"zation:(?<=[Aa]uthorization:) ?(?:(?:Basic|Bearer|Digest|Negotiate|[Tt]oken) )?([^\s\"'|\\<]*)",
    ),
    Rule((b"Bearer",), rb"Bearer(?: |%20)(?!token)([\w.~+/=*-]*[\w=*])"),
    Rule((b"eyJ",), rb"J(?<=eyJ)[\w-]*(?:\.(eyJ[\w.-]*[\w-]))?"),
)
