import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from support import numbered, service

HOSTILE = "</script><img src=x onerror=alert(1)><!--cases--><script>"


@pytest.fixture
def open_page(project):
    chromium = service(shutil.which("chromium") or shutil.which("google-chrome"), "put chromium on the PATH")

    def show(**options):
        project.run(out=project.folder / "out")
        playwright = sync_playwright().start()
        started.append(playwright)
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
        page = browser.new_page(**options)
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: surprises.append(what))
        page.on("request", lambda request: request.is_navigation_request() or surprises.append(request))
        page.goto((project.folder / "out" / "index.html").as_uri())
        return page

    started, surprises = [], []
    yield show
    for playwright in started:
        playwright.stop()
    assert surprises == []


def test_ten_thousand_cases_are_paged_searched_and_filtered_with_failures_first(project, open_page):
    outputs = {f"c{n}": "ok" for n in range(10_000)} | {"c9000": HOSTILE, "c5000": "ok, a needle"}
    project.replay(outputs, numbered(10_000), name=HOSTILE)
    page = open_page()
    rows = page.locator(".case")
    expect(page.locator("h1")).to_have_text("Needs Review")
    expect(rows).to_have_count(100)
    expect(rows.first).to_contain_text(HOSTILE)

    page.get_by_role("button", name="Show more").click()
    expect(rows).to_have_count(200)
    page.get_by_role("searchbox").fill("NEEDLE")
    expect(rows).to_have_count(1)
    rows.first.locator("summary").click()
    expect(rows.first).to_contain_text("ok, a needle")
    page.get_by_label("Status").select_option("failed")
    expect(page.get_by_role("status")).to_have_text("No case matches.")


def test_the_verdict_and_failures_show_with_scripts_turned_off(project, open_page):
    project.replay({"c0": HOSTILE}, numbered(1))
    page = open_page(java_script_enabled=False)
    expect(page.locator("h1")).to_have_text("Block")
    expect(page.locator("#list")).to_contain_text(HOSTILE)


def test_a_conversation_shows_its_calls_and_waterfall_with_the_failing_step_marked(project, open_page):
    spans = [
        {"name": HOSTILE, "trace_id": "t", "span_id": "1", "start_ms": 100, "end_ms": 200},
        {
            "name": "execute_tool refund",
            "trace_id": "t",
            "span_id": "2",
            "parent_id": "1",
            "start_ms": 150,
            "end_ms": 175,
        },
    ]
    turns = [{"output": "Hello.", "tool_calls": ["lookup"]}, {"output": "Done.", "spans": spans}]
    project.replay(
        {"c": {"turns": turns}}, [{"id": "c", "turns": ["a", "b"], "checks": {"tools": {"forbidden": "refund"}}}]
    )
    page = open_page()
    expect(page.locator(".turn")).to_have_count(2)
    expect(page.locator(".call code")).to_have_text(["lookup", "refund"])
    expect(page.locator(".span code")).to_have_text([HOSTILE, "execute_tool refund"])
    expect(page.locator(".at-fault code")).to_have_text(["refund", "execute_tool refund"])
    expect(page.locator(".at-fault .lane i")).to_have_attribute("style", "left: 50%; width: 25%;")
    assert "Tool call  refund  <- tools: forbidden" in project.cli("show", "latest", "--case", "c").stdout
