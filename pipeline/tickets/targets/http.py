"""The HTTP that targets share: one reading of statuses and throttling, quick retries, and errors without secrets."""

import base64
import json
import logging
import ssl
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

import httpx
import tenacity

from pipeline.errors import UserError
from pipeline.settings.tickets import RemoteSettings
from pipeline.tickets.targets.access import is_loopback, refuse_plaintext
from pipeline.tickets.targets.base import Guard, Target, TargetError
from schemas import __version__
from shippers.credentials import tls_context

# At INFO httpx logs every address, and Slack's is a secret.
logging.getLogger("httpx").setLevel(logging.WARNING)
logging.getLogger("httpcore").setLevel(logging.WARNING)

_MAX_ANSWER_BYTES = 32 * 2**20
_MAX_RETRY_AFTER = 3600
_THROTTLED_WAIT = 60
_ADVICE = {
    401: "check the secret",
    403: "check the account's rights",
    404: "check url, the project and the account's rights",
}


def basic_auth(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


class HttpTarget(Target):
    def __init__(
        self,
        options: RemoteSettings,
        timeout: float,
        url: str,
        credential: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        """Makes a client for `url`. `credential` is the secret, if requests carry it."""
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL:
            raise UserError("the address is not a valid URL") from None
        if credential:
            encoded = (headers or {}).get("Authorization", credential).rpartition(" ")[2]
            self.secrets = (credential, encoded)
            if address.scheme != "https":
                refuse_plaintext(options, address.host)
        self._url, self._host, self._timeout = url, address.host, timeout
        self._client = httpx.Client(
            headers={"User-Agent": f"condorscope/{__version__}", "Accept": "application/json", **(headers or {})},
            timeout=timeout,
            verify=tls_context("", options.ca_file)
            if address.scheme == "https"
            else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            trust_env=not is_loopback(address.host),
            # A kept connection that the server has dropped looks like a lost reply.
            limits=httpx.Limits(max_keepalive_connections=0),
        )

    def close(self) -> None:
        self._client.close()

    def check_answer(self, response: httpx.Response) -> None:
        """Raises TargetError for a refusal that the status does not show."""

    def reach(self) -> str:
        """Checks that the server answers a HEAD, however. For an address that acts on whatever is posted."""
        try:
            self._request("HEAD", "", None)
        except TargetError as error:
            if error.status is None:
                raise
        return f"{self._host} answers"

    def is_same_server(self, address: str) -> bool:
        """Whether a whole address may be sent the secret. Such an address may stand in for a path."""
        return urlsplit(address)[:2] == urlsplit(self._url)[:2]

    def get(self, path: str, **query: str | int) -> Any:
        return self.call("GET", path, query=query)

    def call(self, method: str, path: str, body: object = None, query: Mapping[str, str | int] | None = None) -> Any:
        """Returns the answer's JSON, retrying a passing fault at once. Only for what is harmless to repeat."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_worth_repeating),
            wait=tenacity.wait_random_exponential(min(0.5, self._timeout / 40), max=2),
            stop=tenacity.stop_after_attempt(3) | tenacity.stop_after_delay(self._timeout / 2),
            reraise=True,
        )
        try:
            return _parsed(retrying(self._request, method, path, _encoded(body), query))
        except TargetError as error:
            error.effect = "none"  # as good as: whoever asked need not care
            raise

    def post(self, path: str, body: object, guard: Guard | None = None) -> Any:
        """Posts once, and returns the answer's JSON."""
        return _parsed(self.send(path, body, guard))

    def send(
        self, path: str, body: object, guard: Guard | None = None, headers: Mapping[str, str] | None = None
    ) -> bytes:
        return self._request("POST", path, _encoded(body), guard=guard, headers=headers)

    def _request(
        self,
        method: str,
        path: str,
        content: bytes | None,
        query: Mapping[str, str | int] | None = None,
        guard: Guard | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> bytes:
        sent = False

        def trace(event: str, details: Mapping[str, Any]) -> None:
            nonlocal sent
            if event.endswith("send_request_body.started") and details["request"].method != b"CONNECT":
                if guard:
                    guard()
                sent = True

        try:
            with self._client.stream(
                method,
                path if self.is_same_server(path) else self._url.rstrip("/") + path if path else self._url,
                params=query or None,
                content=content,
                headers={**({"Content-Type": "application/json"} if content else {}), **(headers or {})},
                extensions={"trace": trace},
            ) as response:
                answer = self._read(response)
        except httpx.HTTPError as error:
            what = "no answer from" if sent else "cannot reach"
            raise TargetError(f"{what} {self._host}: {error}", effect="reply_lost" if sent else "none") from None
        self.check_answer(response)
        if not response.is_success:
            raise self._refusal(response, answer)
        return answer

    def _read(self, response: httpx.Response) -> bytes:
        answer, deadline = bytearray(), time.monotonic() + self._timeout
        for part in response.iter_bytes():
            answer += part
            if len(answer) > _MAX_ANSWER_BYTES or time.monotonic() > deadline:
                raise httpx.ReadError("the answer does not end")
        return bytes(answer)

    def _refusal(self, response: httpx.Response, answer: bytes) -> TargetError:
        status = response.status_code
        text = " ".join(self.redact(answer[:10_000].decode(errors="replace")).split())[:200]
        wait = _retry_after(response.headers)
        throttled = status == 429 or (status == 403 and (wait is not None or "rate limit" in text.lower()))
        advice = "url must be the final address" if response.is_redirect else _ADVICE.get(status)
        return TargetError(
            f"{self._host} answered {status}{f' ({advice})' if advice and not throttled else ''}: {text}",
            effect="reply_lost" if status == 504 else "unknown" if status >= 500 else "none",
            permanent=status < 500 and status not in (408, 409) and not throttled,
            retry_after=min(wait, _MAX_RETRY_AFTER) if wait is not None else _THROTTLED_WAIT * throttled,
            status=status,
            moved_to=response.headers.get("location") if status == 301 else None,
        )


def _worth_repeating(error: BaseException) -> bool:
    return isinstance(error, TargetError) and not error.permanent and not error.retry_after and error.status != 429


def _retry_after(headers: httpx.Headers) -> float | None:
    value = headers.get("retry-after", "").strip()
    with suppress(ValueError, OverflowError):
        if value.replace(".", "", 1).isdecimal():
            return float(value)
        if value:
            return max(0, parsedate_to_datetime(value).timestamp() - time.time())
        if headers.get("x-ratelimit-remaining") == "0":
            return max(1, int(headers.get("x-ratelimit-reset", "")) - time.time())
    return None


def _encoded(body: object) -> bytes | None:
    return body if body is None or isinstance(body, bytes) else json.dumps(body).encode()


def _parsed(answer: bytes) -> Any:
    try:
        return json.loads(answer) if answer.strip() else None
    except ValueError:
        raise TargetError("the answer is not JSON: check url", effect="unknown") from None
