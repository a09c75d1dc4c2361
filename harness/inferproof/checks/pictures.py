"""Small generated pictures of one colour, and damaged ones."""

import base64
import io
import random
from collections.abc import Iterator

import PIL.Image
from PIL.PngImagePlugin import PngInfo

from inferproof.api.prompt import Image

COLOURS = {"red": (230, 0, 0), "green": (0, 170, 0), "blue": (0, 0, 230), "yellow": (255, 240, 0)}
SIDE = 224  # above every server's minimum, and one tile for most models
_SPECKS = 3


def picture(colour: str, rng: random.Random, kind: str = "png", *, side: int = SIDE, padding: int = 0) -> Image:
    """A few specks make it new to any cache. `padding` adds about that many bytes to a PNG, and no pixel."""
    canvas = PIL.Image.new("RGB", (side, side), COLOURS[colour])
    for _ in range(_SPECKS):
        canvas.putpixel((rng.randrange(side), rng.randrange(side)), (255, 255, 255))
    file, notes = io.BytesIO(), PngInfo()
    if padding:
        notes.add_text("Comment", rng.randbytes(padding // 2).hex())
    canvas.save(file, kind, pnginfo=notes)
    return Image(_encoded(file.getvalue()), f"image/{kind}")


def damaged(rng: random.Random) -> Iterator[tuple[str, Image]]:
    """Each with its flaw. No decoder can make a picture of any of them."""
    yield "data that is no picture", Image(_encoded(b"This is not a picture. " * 4))
    yield "data that is not base64", Image("#not base64, nor a picture#")
    yield "a PNG cut short inside its header", Image(_encoded(base64.b64decode(picture("red", rng).data)[:20]))


def _encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()
