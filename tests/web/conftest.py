import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import require

PATIENCE = 60_000


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    require(program, "Chromium is not installed: apt install chromium")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Opens an address. The test fails if a page asks another place for anything, or the browser complains."""
    noticed, contexts = [], []

    def open_page(address, **options):
        contexts.append(browser.new_context(**options))
        page, home = contexts[-1].new_page(), "/".join(address.split("/")[:3]) + "/"
        page.set_default_timeout(PATIENCE)
        is_own = (lambda url: url == address) if home == "file:///" else (lambda url: url.startswith(home))
        page.on("request", lambda request: is_own(request.url) or noticed.append(request.url))
        page.on("console", lambda note: "Failed to load resource" in note.text or noticed.append(note.text))
        page.on("pageerror", noticed.append)
        page.goto(address)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert noticed == []
