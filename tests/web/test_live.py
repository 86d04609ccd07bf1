"""A storm followed in Chromium, while `watch` is writing."""

import gzip
import re
import signal
import sys
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from deploy.stack.process import Process, free_port
from tests.captures.test_captures import CAPTURES

[LOGS] = [capture / "logs" for capture in CAPTURES if capture.name == "25.14-black-hole-disk-full"]
FILES = sorted(LOGS.glob("*/*.gz"))
STAMP, STAMP_FORMAT = re.compile(r"(?m)^\d\d/\d\d/\d\d \d\d:\d\d:\d\d"), "%m/%d/%y %H:%M:%S"


def write_as_of_now(folder):
    texts = {path.relative_to(LOGS).with_suffix(""): gzip.decompress(path.read_bytes()).decode() for path in FILES}
    times = {stamp: datetime.strptime(stamp, STAMP_FORMAT) for text in texts.values() for stamp in STAMP.findall(text)}
    shift = datetime.now(UTC).replace(tzinfo=None) - max(times.values())
    for path, text in texts.items():
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_text(STAMP.sub(lambda stamp: (times[stamp[0]] + shift).strftime(STAMP_FORMAT), text))


@pytest.fixture
def watch(tmp_path):
    (tmp_path / "logs").mkdir()
    words = ["watch", tmp_path / "logs", "--timezone", "UTC", "--store", tmp_path / "store", "--listen", free_port()]
    with Process("watch", [sys.executable, "-m", "pipeline", *map(str, words)], tmp_path / "output") as process:
        process.wait_until(lambda: "Watching." in process.output(), "start")
        yield process


def address_of(watch):
    return re.search(r"The pages are at (\S+)", watch.output())[1]


def test_a_new_storm_appears_by_itself_and_leads_to_a_jobs_two_logs(watch, visit, tmp_path):
    page = visit(address_of(watch), permissions=["clipboard-read", "clipboard-write"])
    expect(page.locator("#empty")).to_contain_text("No attempts yet")
    page.evaluate("window.neverReloaded = true")
    write_as_of_now(tmp_path / "logs")

    title = page.locator("#open-incidents h3 a")
    expect(title).to_have_text(["18 attempts failed on execute host exec2.example.org: the execute directory is full"])
    assert page.evaluate("window.neverReloaded")
    title.press("Enter")

    drain = page.locator("#command-list .command", has_text="condor_drain exec2.example.org")
    drain.get_by_role("button").click()
    assert page.evaluate("navigator.clipboard.readText()") == "condor_drain exec2.example.org"

    page.locator("#sample .attempt a").first.click()
    expect(page.locator("#shadow-log")).to_contain_text("failed to send file(s)")
    expect(page.locator("#starter-log h3")).to_contain_text("on exec2.example.org")
    expect(page.locator("#starter-log .deciding, #shadow-log .deciding").first).to_contain_text("No space left")


def test_a_page_says_when_its_server_is_gone(watch, visit):
    page = visit(address_of(watch), viewport={"width": 360, "height": 700}, color_scheme="dark")
    expect(page.locator("#offline")).to_be_hidden()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    watch.send(signal.SIGKILL)
    expect(page.locator("#offline")).to_contain_text("Not updating. The server does not answer.")
