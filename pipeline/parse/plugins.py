"""Takes apart what a file transfer plugin says of a failure, in words and in its result ad."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

# Old versions append a complaint about every plugin that failed its test, to errors that are none of theirs.
_OTHER_PLUGINS = re.compile(r"FILETRANSFER:\d+:[^|]{0,1200}?(?:ignoring|skipping)")
_OF_PLUGIN = re.compile(r"FILETRANSFER:\d+:|using protocol \S+ Details: |[Ff]ile transfer plugin |Pelican Client Error")
_URL = r"\w[\w+.-]{0,20}://[^\s\"'|)]{1,1024}"
_STATED_URL = re.compile(rf"\( ?(?:URL file = )?({_URL}) ?\)|(?:URL file =|remote URL|(?:down|up)loading) ({_URL})")
_NAMES = re.compile(rf"{_URL}|(?<![^\s\"'(])(?:/|[A-Za-z]:\\)[^\s\"'|)]+")


class PluginError(NamedTuple):
    words: str  # without URLs and paths, whose own words prove nothing
    url: str | None
    types: tuple[str, ...] = ()  # as a rule's `error_types` names them, the most specific first


def plugin_error(reason: str, result: Mapping[str, Any] | None = None) -> PluginError | None:
    """The plugin's error within a reason, or in its result ad. None where no plugin failed."""
    reason = _OTHER_PLUGINS.sub("", reason)
    if not result and not _OF_PLUGIN.search(reason):
        return None
    ad = _lower_case(result)
    urls = [in_brackets or bare.rstrip(":.,") for in_brackets, bare in _STATED_URL.findall(reason)]
    url = ad.get("transferurl") or (urls[-1] if urls else None)
    words = _NAMES.sub("", f"{reason} {str(ad.get('transfererror', ''))[:2000]}")
    return PluginError(words, url if isinstance(url, str) else None, _types(ad.get("transfererrordata")))


def _types(errors: object) -> tuple[str, ...]:
    """Of the last try. Pelican writes Contact.Cache where the manual has a type and a FailureType."""
    error = _lower_case(errors[-1] if isinstance(errors, list | tuple) and errors else None)
    kind, _, detail = str(error.get("errortype", "")).partition(".")
    by_cache = "intermediateservererrortype" in error and kind in ("Resolution", "Contact", "Transfer")
    return (*["Intermediate"] * by_cache, f"{kind}.{detail or error.get('failuretype')}", kind) if kind else ()


def _lower_case(ad: object) -> dict[str, Any]:
    return {name.lower(): value for name, value in ad.items()} if isinstance(ad, Mapping) else {}
