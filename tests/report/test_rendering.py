import shutil

import pytest
from playwright.sync_api import sync_playwright

from chebycf.report import Report

pytestmark = pytest.mark.browser


@pytest.fixture
def show(tmp_path):
    """Open a report. It may ask for nothing but itself, and the browser may not complain."""
    assert shutil.which("chromium"), "These tests need chromium on PATH."
    with sync_playwright() as playwright:
        page, events = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(), []
        page.on("console", lambda message: events.append(message.text))
        page.on("request", lambda request: request.url.startswith("data:") or events.append(request.url))

        def show(report):
            report.save(tmp_path / "report.html")
            page.goto((tmp_path / "report.html").as_uri())
            return page

        yield show
    assert events == [(tmp_path / "report.html").as_uri()]


def test_every_figure_renders_and_the_page_fits_a_phone(show, timed_model, parts):
    page = show(Report(timed_model, parts.test))
    assert page.locator("img[id]").count() == 6
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.locator("article").count() == 3
    for width in (1200, 380):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(
            "[...document.querySelectorAll('img, td')].every(own => own.getBoundingClientRect().right < innerWidth)"
        )
        assert page.evaluate("[...document.images].every(image => image.width > 0.7 * image.naturalWidth)")


def test_markup_in_titles_and_ids_stays_text(show, marked_up):
    model, user, texts = marked_up
    page = show(Report(model, examples=[user], title="</title><h2>"))
    assert set(texts) <= set(page.locator("bdi").all_inner_texts())
    assert page.locator("article :is(img, script, b, i)").count() == 0
    assert page.title() == page.locator("h1").inner_text() == "</title><h2>"
