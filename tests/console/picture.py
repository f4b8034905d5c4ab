"""Redraws the README's picture from the made-up site: `python -m tests.console.picture`.

It looks best with the font Inter installed, which Debian has as `fonts-inter`.
"""

import io
import tempfile
from pathlib import Path

from PIL import Image

from tests.console.site import served_site
from tests.support.browser import chromium, tab
from tests.support.following import trained

PICTURE = Path(__file__).parents[2] / "docs/img/console.png"

if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        served_site(Path(folder), start=None) as server,
        chromium() as browser,
        tab(browser, {"width": 1480, "height": 975}, device_scale_factor=1.5, timezone_id="UTC") as page,
    ):
        trained(server)
        page.goto(server.url)
        page.locator(".row").first.click()
        for part in (".story li", ".covered"):
            page.wait_for_selector(part)
        picture = Image.open(io.BytesIO(page.screenshot()))
        picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=3, dither=Image.Dither.NONE).save(
            PICTURE, optimize=True
        )
