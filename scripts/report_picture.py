"""Pictures a report's first screen, for the README: python -m scripts.report_picture REPORT.json [PICTURE.png]"""

import argparse
import io
import shutil
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from inferproof.report.digest import Digest
from inferproof.report.pages import report_html
from inferproof.results.stored import load_report

_WIDTH, _MARGIN, _COLOURS = 1160, 16, 128


def picture(report: Path, path: Path) -> None:
    browser = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser).new_page(
            viewport={"width": _WIDTH, "height": 1200}, device_scale_factor=1.5
        )
        page.set_content(report_html(Digest(load_report(report))))
        bottom = page.evaluate("document.querySelector('.answers').getBoundingClientRect().bottom")
        shot = page.screenshot(clip={"x": 0, "y": 0, "width": _WIDTH, "height": bottom + _MARGIN})
    Image.open(io.BytesIO(shot)).convert("RGB").quantize(_COLOURS).save(path, optimize=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path)
    parser.add_argument("picture", type=Path, nargs="?", default=Path(__file__).parents[1] / "docs" / "report.png")
    args = parser.parse_args()
    picture(args.report, args.picture)
