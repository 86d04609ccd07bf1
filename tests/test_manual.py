import re
import subprocess
import sys

import pytest

from tools.manual import DOCS, PAGES

README = DOCS.parent / "README.md"


@pytest.mark.parametrize("name", PAGES)
def test_a_generated_page_is_current(name):
    assert (DOCS / name).read_text() == PAGES[name](), "run `make generated`"


def test_links_between_pages_lead_somewhere():
    broken = []
    for page in [*DOCS.parent.glob("*.md"), *DOCS.glob("*.md")]:
        prose = re.sub(r"(?s)(`+).*?\1", "", page.read_text())
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose):
            target = page.parent / path if path else page
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor and target.exists() else []
            anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    assert [page.name for page in DOCS.glob("*.md") if f"(docs/{page.name})" not in README.read_text()] == []


def test_the_readme_shows_real_output():
    shown = README.read_text().split("```text\n")[1].split("```")[0]
    demo = subprocess.run([sys.executable, "-m", "pipeline", "demo"], capture_output=True, text=True, check=True)
    assert shown in demo.stdout


def test_the_readme_explains_a_real_hold_reason():
    shown = README.read_text().split("| condorscope explain\n")[1].split("```")[0]
    reason, command = re.search("Reason +(.*)", shown)[1], [sys.executable, "-m", "pipeline", "explain"]
    assert subprocess.run(command, input=reason, capture_output=True, text=True, check=True).stdout == shown
