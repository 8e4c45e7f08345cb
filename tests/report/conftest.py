import pytest

from tests.files.conftest import mains, railwatch, save_wav  # noqa: F401

WIDTHS_PX = (1200, 360)


@pytest.fixture
def open_report(browser):
    """Loads a report, which must fetch nothing, log nothing and fit a wide and a narrow screen."""
    pages = []

    def load(path):
        page, trouble, address = browser.new_page(), [], path.absolute().as_uri()
        pages.append(page)
        page.set_default_timeout(10_000)
        page.on("request", lambda request: request.url == address or trouble.append(request.url))
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", trouble.append)
        page.goto(address)
        for width in reversed(WIDTHS_PX):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert trouble == []
        assert page.locator("script, img, iframe, object").count() == 0
        return page

    yield load
    for page in pages:
        page.close()
