"""Redraws the README's picture from real logs: `ODDFLOW_DATA=DIR python -m tests.console.picture`.

It looks best with the font Inter installed, which Debian has as `fonts-inter`.
"""

import io
import os
import tempfile
from pathlib import Path

from PIL import Image

from tests.support.browser import chromium, tab
from tests.support.processes import Server

PICTURE = Path(__file__).parents[2] / "docs/img/console.png"

if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        Server("--state", folder, "--follow", Path(os.environ["ODDFLOW_DATA"], "real/ssload")) as server,
        chromium() as browser,
        tab(browser, {"width": 1480, "height": 880}, device_scale_factor=1.5, timezone_id="UTC") as page,
    ):
        page.goto(server.url)
        page.locator(".row").first.click()
        for part in (".story li", ".covered"):
            page.wait_for_selector(part)
        picture = Image.open(io.BytesIO(page.screenshot()))
        picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=3, dither=Image.Dither.NONE).save(
            PICTURE, optimize=True
        )
