from typing import Annotated

from msgspec import Meta

from pipeline.settings.section import Section


class ServeSettings(Section):
    """The live pages of `serve`, `watch --listen` and `demo --serve`."""

    listen: Annotated[
        str, Meta(description="ADDRESS:PORT, or a port on 127.0.0.1. Beyond loopback it needs a password or `proxies`.")
    ] = "127.0.0.1:8642"
    url: Annotated[
        Annotated[str, Meta(pattern=r"^https?://[^\s/?#@]+(/[^\s?#]*)?\Z")] | None,
        Meta(description="Where people reach the pages, such as `https://mon.example.org`. Tickets link there."),
    ] = None
    user: Annotated[str, Meta(pattern=r"^[^:]+\Z", description="The name to log in with.")] = "admin"
    password_file: Annotated[str | None, Meta(description="A file that holds the password to log in with.")] = None
    password_env: Annotated[str | None, Meta(description="Or the name of a variable that holds it.")] = None
    proxies: Annotated[
        tuple[str, ...],
        Meta(description="Addresses or networks of proxies that log people in themselves. Only these are answered."),
    ] = ()
    cert_file: Annotated[str | None, Meta(description="PEM file of a certificate, to serve HTTPS.")] = None
    key_file: Annotated[str | None, Meta(description="PEM file of its key, unless `cert_file` holds both.")] = None
    query_seconds: Annotated[int, Meta(ge=1, le=600, description="A page's query is stopped after this long.")] = 10
