"""The diagnosis of a paste. The text is in memory for one request, and goes to no store, file or log."""

import threading

from werkzeug import Request
from werkzeug.exceptions import RequestEntityTooLarge

from pipeline.drivers.explain import explain_texts
from pipeline.errors import UserError
from pipeline.knowledge.tables import load_knowledge
from pipeline.paste.files import MAX_PASTE
from pipeline.read.limits import MIB
from pipeline.reports.explanation import summary_of
from pipeline.settings.root import Settings
from pipeline.web.pages import Page

MAX_FORM = 3 * MAX_PASTE + 1024  # a browser may send each byte as three
_MAX_DRAINED = 64 * MIB
_TOO_LARGE = f"That is more than {MAX_PASTE // MIB} MiB. Paste a part, or give the whole file to condorscope explain."
_WAIT = 10
# A large paste takes seconds of the one core that `watch` also needs.
_one_at_a_time = threading.Lock()


def explain(request: Request, settings: Settings) -> tuple[Page, int]:
    def page(status: int, text: str = "", problem: str | None = None, **found: object) -> tuple[Page, int]:
        return Page("explain.html", {"text": text, "problem": problem, "summary": None, **found}), status

    if request.method != "POST":
        return page(200)
    if request.mimetype != "application/x-www-form-urlencoded":  # an uploaded file would be written to the disk
        return page(415, problem="Send the text as this form does, in a field named text.")
    try:
        text = request.form.get("text", "").replace("\r\n", "\n")
    except RequestEntityTooLarge:
        _drain(request)
        return page(413, problem=_TOO_LARGE)
    if len(data := text.encode(errors="replace")) > MAX_PASTE:
        return page(413, problem=_TOO_LARGE)
    if not _one_at_a_time.acquire(timeout=_WAIT):
        return page(429, text, "Other pastes are being read. Try again in a moment.")
    try:
        found = explain_texts([("-", data)], settings)
        summary = summary_of(found, load_knowledge(settings.logs.rules))
    except UserError as error:
        return page(422, text, f"This cannot be explained: {error}")
    finally:
        _one_at_a_time.release()
    return page(200, text, summary=summary, incidents=found.incidents, stories=found)


def _drain(request: Request) -> None:
    """A browser that is cut off while it sends shows its own error, not our page."""
    for _ in range(min(request.content_length or 0, _MAX_DRAINED) // MIB):
        request.input_stream.read(MIB)
