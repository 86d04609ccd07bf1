"""Addresses of the live pages."""

from urllib.parse import quote, urlencode


def page_url(base: str, page: str, /, **query: str | None) -> str:
    """Such as BASE/incident?id=33a2e7c7. An empty `base` gives a link from one page to another.

    Every page is one level deep, so such links also hold behind a proxy that serves them below a path.
    """
    given = {name: value for name, value in query.items() if value}
    text = urlencode(given, safe=":", quote_via=quote, errors="replace")
    return f"{base.rstrip('/') or '.'}/{page}{'?' if text else ''}{text}"
