"""Fills the template: an incident and an event in, a message for any target out."""

import logging
import re
import shlex
import tomllib
from collections.abc import Mapping
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from pipeline.answers import Answered, answer_to, describe_answer, describe_earlier
from pipeline.errors import UserError
from pipeline.links import page_url
from pipeline.settings.site_files import read_text
from pipeline.settings.tickets import TicketSettings
from pipeline.text import NAMES_SHOWN, counted, duration, plain_time, printable, some
from pipeline.tickets.decide import Event, material_changes, next_answer
from pipeline.tickets.document import VALUE_MARK, as_value, parse
from pipeline.tickets.entries import SILENT_CAUSE, Facts
from pipeline.tickets.example import example_incident
from pipeline.tickets.excerpt import side_by_side
from pipeline.tickets.overview import Overview, TicketView
from pipeline.tickets.targets.base import Message
from schemas.records import Incident

log = logging.getLogger("pipeline.tickets")

DASHBOARD_UID = "condorscope-incident"
_BLOCK = re.compile(r"{% block (\w+) %}\n(.*?){% endblock %}", re.DOTALL)
_MARGIN = 900  # seconds that the Grafana link shows around the failures


class Composer:
    def __init__(self, settings: TicketSettings, pages_url: str | None = None, store: Path | None = None) -> None:
        """`store` is the directory that has the incidents, where they are not on the server."""
        self._settings, self._pages_url = settings, pages_url
        self._store_option = f" --store {shlex.quote(str(store.absolute()))}" if store else ""
        environment = _environment()
        self._default = environment.get_template("default")
        self._site: jinja2.Template | None = None
        if settings.template:
            self._site = self._load_site_template(environment, Path(settings.template))

    def compose(self, event: Event, view: TicketView, overview: Overview | None, now: float) -> Message:
        ticket, incident, facts = view.ticket, view.incident, view.situation.facts
        changes = material_changes(facts, ticket.told) if ticket.told else []
        answer = next_answer(view.situation, ticket) if event == "answered" else None
        values: dict[str, Any] = {"event": event, "pool": ticket.pool, "folded": view.folded, "owner": ticket.owner}
        values |= {"incident": incident, "said": view.said, "answer": answer}
        if incident:
            values |= self._describe(incident, overview, now)
            values |= {"told": ticket.told, "changes": changes, "successor": view.successor}
            if ticket.told and ticket.told.culprit:
                values["former_culprit"] = _name_culprit(*ticket.told.culprit)
        title, body = ("title", "body") if incident else ("overflow_title", "overflow_body")
        if incident and incident.cause == SILENT_CAUSE:
            title, body, values["grafana"], values["page"] = "silent_title", "silent_body", None, None
        if ticket.owner is not None:
            title, body = "owner_title", "owner_body"
        document = comment = parse(self._render(body, values))
        if answer or (body == "body" and event != "opened"):
            comment = parse(self._render("answer" if answer else "comment", values))
        return Message(
            key=ticket.key,
            number=ticket.messages,
            event=event,
            open=(ticket.told if answer and ticket.told else facts).state == "open",
            pool=ticket.pool,
            incident_id=ticket.incident_id,
            severity=facts.severity,
            title=printable(self._render(title, values).replace(VALUE_MARK, "").strip().replace("\n", " ")),
            retitle="culprit" in changes and event not in ("merged", "answered"),
            body=document,
            comment=comment,
            link=values.get("grafana") or values.get("page"),
            incident=incident,
            folded=view.folded,
            said=view.said,
            answer=answer,
            owner=ticket.owner,
        )

    def _describe(self, incident: Incident, overview: Overview | None, now: float) -> dict[str, Any]:
        sample = incident.sample
        return {
            "incident": incident,
            "sample": sample,
            "culprit": _name_culprit(incident.kind, incident.culprit_name),
            "cause": _name_cause(incident),
            "impact": _impact(incident),
            "affected": [
                ("Jobs", incident.job_ids, incident.jobs),
                ("Owners", incident.owners, 0),
                ("Sites", incident.sites, 0),
                ("Execute hosts", incident.execute_hosts, incident.hosts),
                ("Submit hosts", incident.submit_hosts, 0),
                ("Files", incident.files, 0),
            ],
            "next_step": incident.next_step or (sample.next_step if sample else None),
            "held": _held(incident),
            "owner_advice": _owner_advice().get(incident.cause) or (sample.next_step if sample else None),
            "excerpt": side_by_side(sample) if sample else [],
            "earlier": [_earlier(incident.pool, one, overview) for one in incident.earlier[:NAMES_SHOWN]],
            "grafana": self._grafana_link(incident, now),
            "page": self._pages_url and page_url(self._pages_url, "incident", id=incident.id),
            "lookup": incident.id[:8] + self._store_option,
            "sql": _jobs_query(incident),
        }

    def _grafana_link(self, incident: Incident, now: float) -> str | None:
        if not self._settings.grafana_url:
            return None
        going_on = incident.state == "open" and -_MARGIN <= now - incident.last_failure <= self._settings.max_age
        query = {
            "var-pool": incident.pool,
            "var-incident": incident.id,
            "from": int((incident.first_failure - _MARGIN) * 1000),
            "to": "now" if going_on else int((incident.last_failure + _MARGIN) * 1000),
        }
        return f"{self._settings.grafana_url.rstrip('/')}/d/{DASHBOARD_UID}?{urlencode(query)}"

    def _render(self, block: str, values: Mapping[str, Any]) -> str:
        if self._site and block in self._site.blocks:
            try:
                return _render_block(self._site, block, values)
            except Exception as error:  # a ticket in the default wording is better than none
                log.warning("%s failed, so the default %s is used: %s", self._settings.template, block, error)
        return _render_block(self._default, block, values)

    def _load_site_template(self, environment: jinja2.Environment, path: Path) -> jinja2.Template:
        source = read_text(path)
        try:
            if not environment.from_string(source).blocks:
                source = "{% block body %}" + source + "{% endblock %}"
            template = environment.from_string(source)
        except jinja2.TemplateSyntaxError as error:
            raise UserError(f"{path}, line {error.lineno}: {error.message}") from None
        for block in template.blocks:
            if block not in self._default.blocks:
                raise UserError(f"{path}: unknown block {block}; the blocks are {', '.join(self._default.blocks)}")
        self._try_out(template, path)
        return template

    def _try_out(self, template: jinja2.Template, path: Path) -> None:
        incident = example_incident(0)
        values = {"event": "opened", "pool": incident.pool, "folded": (), **self._describe(incident, None, 0)}
        values |= {"told": Facts.of(incident), "changes": [], "successor": None, "former_culprit": values["culprit"]}
        note = answer_to(incident, "note", "admin", 0, text="remounted the share")
        values |= {"owner": "user", "said": Answered((note,), earlier=(note,)), "answer": note}
        for block in template.blocks:
            try:
                _render_block(template, block, values)
            except Exception as error:
                raise UserError(f"{path}, block {block}: {error}") from None


def _render_block(template: jinja2.Template, block: str, values: Mapping[str, Any]) -> str:
    return "".join(template.blocks[block](template.new_context(dict(values))))


def _environment() -> jinja2.Environment:
    source = resources.files(__package__).joinpath("ticket.jinja").read_text()
    # Each block by itself too, so that a site can add to one: {% include "default/body" %}
    blocks = {f"default/{name}": text for name, text in _BLOCK.findall(source)}
    environment = ImmutableSandboxedEnvironment(
        loader=jinja2.DictLoader({"default": source, **blocks}),
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=as_value,
        keep_trailing_newline=True,
    )
    environment.filters |= {"time": plain_time, "counted": counted, "sentence": _sentence, "some": some}
    environment.filters |= {"answer": describe_answer, "last_time": describe_earlier}
    return environment


def _sentence(text: str | None) -> str:
    """A capital, unless the first word is a name, and a full stop."""
    if not text:
        return ""
    text = text[0].upper() + text[1:] if re.match(r"[a-z]+ ", text) else text
    return text if text.endswith((".", "?", "!")) else text + "."


def _name_culprit(kind: str, key: str) -> str:
    return f"{kind.replace('_', ' ')} {key}"


def _name_cause(incident: Incident) -> str:
    sample = incident.sample
    return sample.summary if sample and sample.summary and sample.cause == incident.cause else incident.cause


def _impact(incident: Incident) -> str:
    text = f"{counted(incident.attempts, 'failed attempt')} of {counted(incident.jobs, 'job')}"
    text += f" on {counted(incident.hosts, 'host')}" if incident.hosts else ""
    hours = incident.slot_hours_lost
    return text + (f", {hours:,.1f} slot-hours lost" if hours >= 1 else f", {duration(hours * 3600)} of slot time lost")


def _held(incident: Incident) -> str | None:
    if not incident.held_jobs:
        return None
    whose = [f"{one.owner} {one.jobs:,}" for one in incident.held_owners if one.owner]
    text = f"{counted(incident.held_jobs, 'job')} {'is' if incident.held_jobs == 1 else 'are'} held now"
    return f"{text} ({some(whose)})" if whose else text


@cache
def _owner_advice() -> dict[str, str]:
    return tomllib.loads(resources.files(__package__).joinpath("owner_advice.toml").read_text())


def _earlier(pool: str, incident_id: str, overview: Overview | None) -> dict[str, object]:
    seen = overview.snapshot.incidents.get((pool, incident_id)) if overview else None
    ticket = overview.ticket_of.get((pool, incident_id)) if overview else None
    return {"id": incident_id, "incident": seen.incident if seen else None, "ticket": ticket.ref if ticket else None}


def _jobs_query(incident: Incident) -> list[str]:
    literal = incident.id.replace("\\", "\\\\").replace("'", "\\'")
    return [
        "SELECT submit_host, job, any(owner) AS job_owner, count() AS failures, max(failed_at) AS last_failure",
        "FROM attempts",
        f"WHERE incident_id IN (SELECT id FROM incidents WHERE id = '{literal}' OR has(aliases, '{literal}'))",
        "GROUP BY submit_host, job ORDER BY failures DESC, submit_host, job",
    ]
