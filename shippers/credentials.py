"""Reads secrets and certificates for every client: Kafka's, ClickHouse's and the ticket targets'."""

from __future__ import annotations

import json
import os
from typing import TYPE_CHECKING

from shippers.errors import ShipError

if TYPE_CHECKING:
    import ssl

_MAX_BYTES = 64 << 10


def read_secret(setting: str, file: str | None, variable: str | None) -> str | None:
    """A file's first line, else a variable's value; None if neither is named. `setting` lacks its _file or _env."""
    if file:
        try:
            with open(file, "rb") as opened:
                data = opened.read(_MAX_BYTES)
            source, secret = file, data.decode(json.detect_encoding(data)).strip("\r\n").split("\n")[0].rstrip("\r")
        except (OSError, UnicodeDecodeError) as error:
            raise ShipError(f"cannot read {setting}_file {file}: {getattr(error, 'strerror', 'not UTF-8')}") from None
    elif variable:
        # An odd name is left out: it may be the secret itself, pasted into the wrong place.
        named = variable.isidentifier() and variable.isupper()
        source, secret = variable if named else f"the variable that {setting}_env names", os.environ.get(variable, "")
    else:
        return None
    if not secret:
        raise ShipError(f"{source} is empty or not set, and should hold the {setting}")
    return secret


def tls_context(
    prefix: str, ca_file: str | None, cert_file: str | None = None, key_file: str | None = None
) -> ssl.SSLContext:
    """A client's context, which checks the server. `prefix` starts the settings' names in errors, such as "kafka."."""
    import ssl

    def refuse_to_prompt() -> str:
        raise ShipError(f"the key in {key_file or cert_file} has a passphrase; store it without one, mode 0600")

    if key_file and not cert_file:
        raise ShipError(f"{prefix}key_file needs {prefix}cert_file")
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        reason = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise ShipError(f"cannot use {prefix}ca_file {ca_file}: {reason}") from None
    # Python 3.13 began to refuse CAs that lack optional extensions. One pool's hosts must agree on what they trust.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    try:
        if cert_file:
            context.load_cert_chain(cert_file, key_file, refuse_to_prompt)
    except OSError as error:
        reason = "they are no matching PEM certificate and key" if isinstance(error, ssl.SSLError) else error.strerror
        raise ShipError(
            f"cannot use {prefix}cert_file {cert_file} with key {key_file or cert_file}: {reason}"
        ) from None
    return context
