"""The report's page, in a real browser."""

import importlib.util
import os
import shutil
import sys
from pathlib import Path
from urllib.parse import unquote_to_bytes

import pytest

from gpuoutlier.batch.page import page_of

from .folders import FOLDERS, make_pairs, report, require

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="uses Chromium from apt"),
]

NAMES = [
    "<img src=x onerror=document.title=1>",
    "<script>document.title=2<",
    'a" onload="document.title=3',
    "100% #1 ?&amp;'",
    "javascript:void(0)",
    "two  spaces, 日本語 and a \\",
]
OFFLINE = [
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync",
]  # fmt: skip


@pytest.fixture
def page():
    chromium = shutil.which("chromium")
    require(chromium and importlib.util.find_spec("playwright"), "Chromium and Playwright")
    from playwright.sync_api import sync_playwright

    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=OFFLINE) as browser,
    ):
        yield browser.new_page(offline=True, viewport={"width": 1400, "height": 1000})


@pytest.fixture
def finished(run):
    make_pairs([f"{name}.png" for name in NAMES])
    Path("after/<b>alone.png").touch()
    Path(os.fsdecode(b"after/caf\xe9\x1b.png")).touch()
    status, _, errors = run(*FOLDERS)
    assert (status, "\x1b" in errors) == (4, False)


def test_names_stay_text_and_the_largest_change_comes_first(finished, page):
    os.rename("out", "moved")
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(Path("moved/report.html").absolute().as_uri())
    assert page.locator("figure .name").all_inner_texts() == NAMES[::-1]
    assert page.locator("#counts").inner_text() == "6 of 8 done, 2 failed"
    assert page.locator("#failures th").first.inner_text() == "<b>alone"
    assert "<b>alone.png" in page.locator("#failures td").first.inner_text()
    assert page.locator("script, b, [onload], [onerror]").count() == 0
    assert page.title() == "gpuoutlier batch changes"
    widths = page.locator("img").evaluate_all(
        "images => Promise.all(images.map(image => image.decode().then(() => image.naturalWidth)))"
    )
    assert widths == [101] * 6
    assert all(url.startswith(Path("moved").absolute().as_uri()) for url in asked)
    page.get_by_role("link", name="mask").nth(2).click()
    page.wait_for_url("**/masks/*")
    assert unquote_to_bytes(page.url).decode().endswith(f"/masks/{NAMES[3]}.png")
    assert page.locator("img").evaluate("image => image.naturalWidth") == 101


def test_ten_thousand_items_load_only_what_is_in_view(finished, page):
    record = report()[NAMES[0]]
    records = [record | {"outputs": {"thumbnail": f"thumbnails/{k}.jpg"}} for k in range(10_000)]
    Path("out/many.html").write_bytes(b"".join(page_of("changes", records, 10_000)))
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(Path("out/many.html").absolute().as_uri())
    with page.expect_request("**/9999.jpg"):
        page.locator("figure").last.scroll_into_view_if_needed()
    assert len(asked) < 500
