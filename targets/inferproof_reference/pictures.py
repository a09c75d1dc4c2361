"""Pictures that come inline, as data URLs. Nothing is ever fetched."""

import base64
import io
import math
import re
from typing import TYPE_CHECKING

from inferproof_reference.refusals import ApiError, invalid

if TYPE_CHECKING:
    from PIL.Image import Image

FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
MAX_BYTES = 10 << 20
MAX_SIDE = 8000
# For one request. A small file can take long to decode.
MAX_PICTURES = 100
MAX_PIXELS = 2 * MAX_SIDE**2

PATCH_SIDE, MAX_PATCHES, FRAME_TOKENS = 32, 1024, 16
DATA_URL = re.compile(r"data:image/[\w.+-]{1,20};base64,", re.IGNORECASE)


def tokens_for(width: int, height: int) -> int:
    """What the simulated engine bills, and an estimate for any other."""
    return FRAME_TOKENS + min(MAX_PATCHES, math.ceil(width / PATCH_SIDE) * math.ceil(height / PATCH_SIDE))


def open_pictures(urls: list[tuple[str, str]]) -> list["Image"]:
    """Each (URL, place in the request) with its header read, once all of them are within the limits."""
    if len(urls) > MAX_PICTURES:
        raise _bad(urls[MAX_PICTURES][1], f"a request can hold at most {MAX_PICTURES} images", "too_many_images")
    pictures, pixels = [], 0
    for url, place in urls:
        pictures.append(open_picture(url, place))
        pixels += math.prod(pictures[-1].size)
        if pixels > MAX_PIXELS:
            raise _bad(place, f"a request's images can have {MAX_PIXELS:,} pixels in all", "image_too_large")
    return pictures


def open_picture(url: str, place: str) -> "Image":
    from PIL import Image  # slow to import, and most calls carry no picture

    header = DATA_URL.match(url)
    if header is None:
        problem = "URLs are not fetched. Send it inline, in base64, with a media type such as image/png"
        raise _bad(place, problem, "invalid_image_url")
    try:
        data = base64.b64decode(re.sub(r"[\r\n]", "", url[header.end() :]), validate=True)
    except ValueError:
        raise _bad(place, "its data is not base64", "invalid_base64") from None
    too_large = _bad(place, f"the limits are {MAX_BYTES:,} bytes and {MAX_SIDE} pixels a side", "image_too_large")
    if len(data) > MAX_BYTES:
        raise too_large
    try:
        picture = Image.open(io.BytesIO(data), formats=FORMATS)
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, ValueError):
        raise _bad(place, f"its data is none of {', '.join(FORMATS)}", "invalid_image_format") from None
    if max(picture.size) > MAX_SIDE:
        raise too_large
    return picture


def decode(picture: "Image", place: str) -> None:
    try:
        picture.load()
    except (OSError, ValueError, SyntaxError, EOFError):
        raise _bad(place, "its data is damaged or cut short", "image_parse_error") from None


def _bad(place: str, problem: str, code: str) -> ApiError:
    return invalid(f"Invalid image in {place!r}: {problem}.", place, code)
