"""Both pages in headless Chromium: no error, no request, and controls that work."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import pytest
from playwright.sync_api import Page, sync_playwright
from tools import run

FLAGS = ["--enable-unsafe-swiftshader", "--disable-background-networking", "--disable-component-update"]
NAME = "</script><img src=x onerror=alert(1)>"


@pytest.fixture
def page() -> Iterator[Page]:
    faults: list[str] = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS).new_page()
        page.on("console", lambda message: faults.append(message.text) if message.type == "error" else None)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda request: None if request.is_navigation_request() else faults.append(request.url))
        yield page
    assert faults == []


def trial() -> bytes:
    return run("rollout", "logs", "--logs", 40, "--episodes", 2).replace(b"default", NAME.encode())


def test_the_report_shows_its_tables_and_saves_each_figure(page: Page, tmp_path: Path) -> None:
    run("trial-report", "--format", "html", "-o", tmp_path / "report.html", stdin=trial())
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator("td").first.inner_text() == NAME
    assert page.locator("figure button").count() >= 3
    for button in page.locator("figure button").all():
        with page.expect_download() as saving:
            button.click()
        assert ElementTree.parse(saving.value.path()).getroot().tag == "{http://www.w3.org/2000/svg}svg"


def test_the_replay_orbits_zooms_seeks_and_plays(page: Page, tmp_path: Path) -> None:
    run("cloud-view", "-o", tmp_path / "replay.html", stdin=trial())
    page.goto((tmp_path / "replay.html").as_uri())

    def scene() -> bytes:
        page.wait_for_timeout(300)
        return page.screenshot(clip={"x": 300, "y": 150, "width": 700, "height": 450})

    seen = [scene()]
    page.mouse.move(600, 300)
    page.mouse.down()
    page.mouse.move(700, 340, steps=3)
    page.mouse.up()
    seen.append(scene())
    page.mouse.wheel(0, -200)
    seen.append(scene())
    page.locator("#time").fill("40")
    assert len({*seen, scene()}) == 4 and NAME in page.locator("#caption").inner_text()
    page.locator("#play").click()
    page.wait_for_timeout(2000)
    assert int(page.locator("#time").input_value()) > 40
