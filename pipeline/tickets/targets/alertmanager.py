"""Prometheus Alertmanager: one alert per ticket, sent again for as long as it fires."""

import json
import logging
import time
from typing import Annotated, Any
from urllib.parse import quote

from msgspec import Meta, field

from pipeline.answers import describe_answer
from pipeline.settings.tickets import TrackerSettings
from pipeline.text import iso_time
from pipeline.tickets.document import cut_title, write_within
from pipeline.tickets.entries import Ref
from pipeline.tickets.markup import plain_text, without_mentions
from pipeline.tickets.targets.access import optional_secret
from pipeline.tickets.targets.base import Guard, Message, TargetError
from pipeline.tickets.targets.http import HttpTarget, basic_auth

log = logging.getLogger("pipeline.tickets")

_SILENCER = "condorscope"
_EXPIRES_AFTER = 900  # an alert outlasts a worker's restart, and not its removal
_SUMMARY_LIMIT = 1024
_TEXT_LIMIT = 16_000


class AlertmanagerSettings(TrackerSettings, kw_only=True):
    url: str
    user: Annotated[str | None, Meta(description="With it the secret is a password, else a bearer token.")] = None
    labels: dict[Annotated[str, Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_]*\Z")], str] = field(default_factory=dict)
    search_lag: Annotated[float, Meta(ge=0)] = 0


class Alertmanager(HttpTarget):
    refresh_every = 60

    def __init__(self, options: AlertmanagerSettings, timeout: float) -> None:
        secret, headers = optional_secret(options), {}
        if secret:
            headers["Authorization"] = basic_auth(options.user, secret) if options.user else f"Bearer {secret}"
        self._site = options.url.rstrip("/")
        super().__init__(options, timeout, f"{self._site}/api/v2", secret, headers)
        self._options, self.search_lag = options, options.search_lag

    @staticmethod
    def preview(options: AlertmanagerSettings, message: Message) -> str:
        return json.dumps(_alert(_labels(options, message), message), indent=2)

    def check(self) -> str:
        return f"Alertmanager {self.get('/status')['versionInfo']['version']} answers"

    def create(self, message: Message, guard: Guard) -> Ref:
        labels = _labels(self._options, message)
        self.send("/alerts", [_alert(labels, message)], guard)
        return self._ref(labels)

    def find(self, key: str, not_before: float) -> Ref | None:
        alerts = self.get("/alerts", filter=f'ticket="{key}"')
        return self._ref(alerts[0]["labels"]) if alerts else None

    def update(self, ref: Ref, message: Message) -> None:
        # First, since a silence would hold back the word that the alert has changed or ended.
        if any(answer.action == "ack" for answer in message.said.answers):
            try:
                self._keep_silence(ref, message)
            except TargetError as error:
                if not error.permanent:
                    raise
                log.warning("Alertmanager is not told of the acknowledgement: %s", self.redact(str(error)))
        # Labels are an alert's identity, so they stay as they were first sent.
        self.call("POST", "/alerts", [_alert(ref.extra, message)])

    def _keep_silence(self, ref: Ref, message: Message) -> None:
        """Silences the alert while someone has it, as Alertmanager knows no acknowledgement and would page again."""
        ours = [
            silence
            for silence in self.get("/silences", filter=f'ticket="{ref.id}"')
            if silence["createdBy"] == _SILENCER and silence["status"]["state"] != "expired"
        ]
        if message.open and (ack := message.said.acknowledgement):
            matcher = {"name": "ticket", "value": ref.id, "isRegex": False}
            new = {"matchers": [matcher], "createdBy": _SILENCER, "startsAt": iso_time(time.time())}
            held = {"comment": describe_answer(ack), "endsAt": iso_time(time.time() + _EXPIRES_AFTER)}
            self.post("/silences", {**(ours.pop() if ours else new), **held})
        for silence in ours:
            self.call("DELETE", f"/silence/{quote(silence['id'], safe='')}")

    def _ref(self, labels: dict[str, str]) -> Ref:
        key = labels["ticket"]
        return Ref(key, f"{self._site}/#/alerts?filter=" + quote(f'{{ticket="{key}"}}'), labels)


def _labels(options: AlertmanagerSettings, message: Message) -> dict[str, str]:
    labels = {"alertname": "HTCondorIncident", "pool": message.pool, "severity": message.severity}
    if incident := message.incident:
        labels |= {"cause": incident.cause, "kind": incident.kind, "pattern": incident.pattern}
        labels |= {"side": incident.side} if incident.side else {}
    return {**labels, **options.labels, "ticket": message.key}


def _alert(labels: dict[str, str], message: Message) -> dict[str, Any]:
    now, incident = time.time(), message.incident
    body = message.body if message.open else message.comment
    annotations = {
        "summary": cut_title(without_mentions(message.title), _SUMMARY_LIMIT),
        "description": write_within(body, plain_text, _TEXT_LIMIT),
        "incident": incident.id if incident else message.incident_id,
        "severity": message.severity,
    }
    return {
        "labels": labels,
        "annotations": annotations,
        "startsAt": iso_time(min(incident.first_failure if incident else now, now - 1)),
        "endsAt": iso_time(now + _EXPIRES_AFTER if message.open else now),
        **({"generatorURL": message.link} if message.link else {}),
    }


SETTINGS, TARGET = AlertmanagerSettings, Alertmanager
