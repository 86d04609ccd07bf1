"""A target's secret, and where it may be sent."""

import ipaddress
import re

from pipeline.errors import UserError
from pipeline.settings.tickets import RemoteSettings
from shippers.credentials import read_secret


def optional_secret(options: RemoteSettings) -> str | None:
    secret = read_secret("secret", options.secret_file, options.secret_env)
    if secret and not re.fullmatch(r"[ -~]+", secret := secret.strip()):
        raise UserError("the secret must be one line of ASCII text")
    return secret


def required_secret(options: RemoteSettings, meaning: str) -> str:
    if secret := optional_secret(options):
        return secret
    raise UserError(f"set secret_env or secret_file to where {meaning} is")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def refuse_plaintext(options: RemoteSettings, host: str) -> None:
    if not options.allow_plaintext and not is_loopback(host):
        raise UserError(f"the secret would go to {host} unencrypted: use TLS, or set allow_plaintext = true")
