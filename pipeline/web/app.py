"""The web application: which address gives which page, and a plain page for whatever goes wrong."""

import gzip
import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path

import flask
from werkzeug.exceptions import HTTPException, NotFound
from werkzeug.wrappers import Response

from pipeline.errors import UserError
from pipeline.links import page_url
from pipeline.settings.root import Settings
from pipeline.store.bounded import QueryTooLarge
from pipeline.store.store import Store
from pipeline.web.guards import HEADERS, Guard
from pipeline.web.pages import Page, Redirect, explain, find, incident, job, pool, subject
from pipeline.web.queries.incidents import pulse
from pipeline.web.render import templates
from pipeline.web.visit import Visit

log = logging.getLogger(__name__)

MAX_ROWS = 50_000
PAGES: dict[str, Callable[[Visit], Page | Redirect]] = {
    "": pool.now,
    "incidents": pool.incident_list,
    "hosts": pool.hosts,
    "hours": pool.hours,
    "incident": incident.incident,
    "job": job.job,
    "attempt": job.attempt,
    "search": find.search_page,
    **dict.fromkeys(subject.NAMED, subject.named),
    **dict.fromkeys(subject.NUMBERED, subject.numbered),
}
_TITLES = {400: "This address cannot be read", 401: "Please log in", 403: "Refused", 404: "Not found", 421: "Refused"}


def create_app(
    store: Store, settings: Settings, guard: Guard, directory: Path | None = None, notice: str | None = None
) -> flask.Flask:
    """`directory` is the store's, for the commands that pages offer. `notice` is shown on every page."""
    app = flask.Flask(__package__)
    app.config.update(MAX_CONTENT_LENGTH=explain.MAX_FORM, MAX_FORM_MEMORY_SIZE=explain.MAX_FORM, MAX_FORM_PARTS=10)
    store = store.bounded(settings.serve.query_seconds, MAX_ROWS)
    flags = ["--store", str(directory.absolute())] if directory else []

    def respond(page: Page, status: int = 200, /, **more: object) -> Response:
        link, current = partial(page_url, ""), flask.request.path[1:]
        usual = {"visit": None, "scope": None, "link": link, "nav": link, "current": current, "notice": notice}
        # A mistyped address may be deeper than any page.
        root = "../" * (flask.request.path.count("/") - 1)
        text = templates().get_template(page.template).render(usual | more | page.values, root=root, snapshot=False)
        return Response(text, status, {"Cache-Control": "no-store"}, mimetype="text/html")

    def trouble(status: int, title: str, text: str) -> Response:
        return respond(Page("trouble.html", {"title": title, "text": text, "status": status}), status)

    def show(name: str) -> Response:
        beat = pulse(store)  # first, so that a change during the page's queries is not missed
        visit = Visit(store, settings, name, flask.request.args)
        if isinstance(page := PAGES[name](visit), Redirect):
            return flask.redirect(page.address)
        more = {"zoom": visit.zoom, "hit_link": partial(find.hit_link, visit), "pulse": beat, "store_flags": flags}
        return respond(page, visit=visit, link=visit.link, nav=visit.link, **more)

    for name in PAGES:
        app.add_url_rule(f"/{name}", name or "now", partial(show, name))

    @app.route("/explain", methods=["GET", "POST"])
    def explain_page() -> Response:
        page, status = explain.explain(flask.request, settings)
        return respond(page, status)

    @app.get("/pulse")
    def pulse_text() -> Response:
        return Response(pulse(store), headers={"Cache-Control": "no-store"}, mimetype="text/plain")

    @app.before_request
    def check() -> None:
        guard.check(flask.request)

    @app.after_request
    def finish(response: Response) -> Response:
        response.headers.update(HEADERS)
        if response.mimetype == "text/html" and flask.request.accept_encodings["gzip"]:
            response.set_data(gzip.compress(response.get_data(), 3))
            response.content_encoding = "gzip"
        return response

    @app.errorhandler(HTTPException)
    def refused(error: HTTPException) -> Response:
        status = error.code or 500
        text = "There is no such page." if error.description == NotFound.description else error.description
        response = trouble(status, _TITLES.get(status, error.name), text or "")
        response.headers.extend(one for one in error.get_headers() if one[0] != "Content-Type")
        return response

    @app.errorhandler(QueryTooLarge)
    def too_large(error: QueryTooLarge) -> Response:
        return trouble(504, "That is too much for one page", f"Stopped, because {error}. Choose a shorter time range.")

    @app.errorhandler(UserError)
    def unavailable(error: UserError) -> Response:
        return trouble(503, "The store does not answer", f"The reason given: {error}")

    @app.errorhandler(Exception)
    def fault(error: Exception) -> Response:
        log.error("The page %r failed", flask.request.path, exc_info=error)
        return trouble(500, "This page failed", "That is a fault in condorscope. The server's output has the details.")

    return app
