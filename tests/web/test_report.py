"""The report as Chromium shows it."""

import pytest
from playwright.sync_api import expect

from pipeline.errors import UserError
from pipeline.web import listing
from pipeline.web.report import temporary_store, write_report
from tests.web.samples import COMMAND, SHOWN, START, attempt, busy_pool, hostile_pool, incident


@pytest.fixture(scope="module")
def store():
    records = [
        *busy_pool("busy"),
        incident("busy", id="i2", state="withdrawn"),
        *hostile_pool("hostile"),
        *(attempt("large", n, "rare" if n % 300 == 0 else "common") for n in range(3000)),
        *(attempt("stale", n) for n in (-5_000_000, *range(400))),
        attempt("edges", 0, "late", started=START - 600, failed_at=START + 10),
        attempt("edges", 5, "late", failed_at=START + 600),
        *(attempt("edges", n) for n in (-1, 1, 10, 11)),
    ]
    with temporary_store(records) as opened:
        yield opened


@pytest.fixture
def report(store, visit, tmp_path):
    def show(pool, **options):
        write_report(tmp_path / "report.html", store, pool)
        return visit((tmp_path / "report.html").as_uri(), offline=True, **options)

    return show


def test_totals_charts_and_map_agree_with_the_attempts(report):
    page = report("busy")
    expect(page.locator("#totals b")).to_have_text(["1", "104", "400", "1 h 44 min"])
    legends = ["failed 104", "completed 296", "scratch_full 100", "input_missing 4"]
    expect(page.locator("#over-time .legend li")).to_have_text(legends)
    expect(page.locator("#host-map .cells a")).to_have_class(["share1", "share4 blamed", "share0", "share0", "share2"])
    expect(page.locator(".strips tbody .number")).to_have_text(["100 of 100", "4 of 100"])


def test_an_attempt_is_found_and_opened_by_keyboard(report):
    page = report("busy")
    expect(page.get_by_role("status")).to_contain_text("1 to 25 of 104")
    page.get_by_role("button", name="Older").click()
    expect(page.get_by_role("status")).to_contain_text("26 to 50 of 104")
    page.get_by_role("searchbox").fill("13.0")  # not 113.0 or 213.0
    expect(page.get_by_role("status")).to_contain_text("1 to 1 of 1")
    page.locator("#list button").press("Enter")
    cells = page.locator(".details .sides td")
    expect(cells).to_have_text(["09:02:10", "shadow symptom 13", "", "09:02:10", "", "starter, deciding line cause 13"])


def test_incidents_causes_bars_and_hosts_lead_to_their_attempts(report):
    page = report("busy")
    status = page.get_by_role("status")
    expect(status).to_contain_text("of 104")
    page.locator("a.failures").click()
    expect(status).to_contain_text("1 to 25 of 25 on exec1 from 2025-03-14 09:00:00")
    page.locator("#cause-list").get_by_role("link", name="input_missing").click()
    expect(status).to_contain_text("1 to 4 of 4.")
    page.locator(".strips tbody tr").last.locator(".strip a").first.click()
    expect(page.locator("#list tbody td:nth-child(2)")).to_have_text(["0.0"])
    page.locator("rect.cause0").first.click()
    expect(page.locator("#list tbody td:nth-child(2)")).to_have_text(["5.0", "1.0", "0.0"])
    page.get_by_role("button", name="Clear filters").click()
    expect(status).to_contain_text("of 104")


def test_log_text_stays_text_everywhere(report):
    page = report("hostile")
    page.locator("a.failures").click()
    page.locator("#list button").click()
    expect(page.locator(".details .deciding")).to_have_text(f"shadow, deciding line {SHOWN}")
    expect(page.locator(".incident h3")).to_have_text(SHOWN)
    expect(page.locator("#list > tbody > tr").first.locator("td").last).to_have_text(SHOWN)
    assert page.locator("img, a[href]:not([href^='#'])").count() == 0
    assert "owned" not in page.title()


def test_without_scripts_and_on_a_phone_it_still_reads(report):
    page = report("busy", java_script_enabled=False, viewport={"width": 380, "height": 800})
    page.get_by_text("Evidence, commands and one attempt's two sides").click()
    expect(page.locator(".sample .deciding")).to_be_visible()
    assert page.locator(".command code").text_content() == COMMAND
    expect(page.locator("rect.failed").first).to_be_visible()
    expect(page.get_by_role("searchbox")).to_be_hidden()
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_past_its_limit_the_list_thins_the_common_cause_and_says_so(report, monkeypatch):
    monkeypatch.setattr(listing, "MAX_ROWS", 500)
    page = report("large")
    expect(page.locator(".notice")).to_contain_text("410 of the 3,000 are listed")
    expect(page.locator("#totals b").nth(1)).to_have_text("3,000")
    page.locator("#cause").select_option("rare")
    expect(page.get_by_role("status")).to_contain_text("1 to 10 of 10")


def test_a_stale_log_does_not_squeeze_the_charts(store, tmp_path):
    assert write_report(tmp_path / "a.html", store, "stale") == 401
    text = (tmp_path / "a.html").read_text()
    assert "per 1 min" in text
    assert "Not drawn, being far from this period: 1 attempt." in text


def test_a_range_takes_the_attempts_that_started_or_failed_in_it(store, tmp_path):
    assert write_report(tmp_path / "a.html", store, "edges", START, START + 100) == 4
    assert len(list(store.attempts(pool="edges", since=START, until=START + 100))) == 4


def test_no_attempts_is_a_page_too(store, tmp_path):
    assert write_report(tmp_path / "a.html", store, "none") == 0
    assert "No attempts were found" in (tmp_path / "a.html").read_text()


def test_a_path_that_cannot_be_written_is_refused(store, tmp_path):
    for path, message in {tmp_path: "it is a folder", tmp_path / "gone/a.html": "does not exist"}.items():
        with pytest.raises(UserError, match=message):
            write_report(path, store)
