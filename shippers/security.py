"""TLS and SASL for a Kafka client, and what their failures mean."""

from __future__ import annotations

from typing import Any, Protocol

from shippers.credentials import read_secret, tls_context
from shippers.errors import ShipError


class Credentials(Protocol):
    """The part of the `[kafka]` table that the shipper's and the workers' settings both have."""

    @property
    def tls(self) -> bool: ...
    @property
    def ca_file(self) -> str | None: ...
    @property
    def cert_file(self) -> str | None: ...
    @property
    def key_file(self) -> str | None: ...
    @property
    def username(self) -> str | None: ...
    @property
    def sasl_mechanism(self) -> str: ...
    @property
    def password_file(self) -> str | None: ...
    @property
    def password_env(self) -> str | None: ...


def client_options(settings: Credentials) -> dict[str, Any]:
    """Keyword arguments that kafka-python and aiokafka both take. Reads the files anew on each call."""
    options: dict[str, Any] = {"security_protocol": "PLAINTEXT"}
    if _uses_tls(settings):
        context = tls_context("kafka.", settings.ca_file, settings.cert_file, settings.key_file)
        options = {"security_protocol": "SSL", "ssl_context": context}
    if settings.username:
        if settings.sasl_mechanism == "PLAIN" and not _uses_tls(settings):
            raise ShipError("SASL PLAIN would send the password unencrypted: set kafka.tls, or use SCRAM")
        options["security_protocol"] = "SASL_" + options["security_protocol"]
        options["sasl_mechanism"] = settings.sasl_mechanism
        options["sasl_plain_username"] = settings.username
        options["sasl_plain_password"] = read_secret("kafka.password", settings.password_file, settings.password_env)
        if not options["sasl_plain_password"]:
            raise ShipError("kafka.username needs kafka.password_file or kafka.password_env")
    elif settings.password_file or settings.password_env:
        raise ShipError("a Kafka password is set, but kafka.username is not")
    return options


def explain_refusal(complaint: str, settings: Credentials) -> str | None:
    """What to fix, if a client library's error text shows a fault that waiting will not cure."""
    text = complaint.lower()
    if "certificate_verify_failed" in text or "certificate verify failed" in text:
        if "mismatch" in text:
            return "the broker's certificate is for another name: check kafka.brokers and its advertised listeners"
        if "expired" in text or "not yet valid" in text:
            return "the broker's certificate has expired or is not yet valid: check it, and this host's clock"
        trusted = settings.ca_file or "a CA of this system"
        return f"the broker's certificate is not signed by {trusted}: check kafka.ca_file"
    if "alert" in text and ("certificate" in text or "unknown ca" in text or "unknown_ca" in text):
        if settings.cert_file:
            return f"the broker refused the client certificate {settings.cert_file}"
        return "the broker wants a client certificate: set kafka.cert_file and kafka.key_file"
    if "unsupportedsaslmechanism" in text:
        return f"the broker does not offer {settings.sasl_mechanism}: check kafka.sasl_mechanism"
    if "illegalsaslstate" in text:
        return "this port of the broker takes no SASL login: check kafka.brokers and kafka.username"
    if "authenticationfailed" in text or "authentication failed" in text:
        return f"the broker refused the password of user {settings.username}"
    if "authorizationfailed" in text:
        return "the broker's access rules do not let this client use the topic"
    return None


def explain_hang_up(settings: Credentials) -> str:
    """A broker that expects another protocol just closes the connection."""
    if not _uses_tls(settings):
        return "it may expect TLS (kafka.tls)" + ("" if settings.username else " or a login (kafka.username)")
    if settings.username:
        return "that port may not speak TLS, or may have refused the login"
    return "that port may not speak TLS, or may expect a login (kafka.username) or another client certificate"


def _uses_tls(settings: Credentials) -> bool:
    return bool(settings.tls or settings.ca_file or settings.cert_file or settings.key_file)
