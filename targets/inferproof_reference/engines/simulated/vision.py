"""What the toy model sees of a picture: its dominant basic colour, and tokens that differ from picture to picture."""

import hashlib
from collections.abc import Iterable, Mapping
from typing import Any

from inferproof_reference import pictures

COLOURS = {
    "red": (255, 0, 0),
    "green": (0, 192, 0),
    "blue": (0, 0, 255),
    "yellow": (255, 255, 0),
    "black": (0, 0, 0),
    "white": (255, 255, 255),
}
_SEEN_SIDE = 32


def urls_in(messages: Iterable[Mapping[str, Any]]) -> list[str]:
    parts = (part for message in messages if isinstance(message.get("content"), list) for part in message["content"])
    return [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]


def placeholder(url: str) -> str:
    """A picture in the chat template. Each digit and each bracket is one token."""
    digits = pictures.tokens_for(*pictures.open_picture(url, "messages").size) - 2
    return f"<{''.join(str(byte % 10) for byte in hashlib.shake_128(url.encode()).digest(digits))}>"


def colours_of(urls: list[str]) -> list[str]:
    from PIL import Image

    palette = Image.new("P", (1, 1))
    palette.putpalette([level for colour in COLOURS.values() for level in colour])
    colours = []
    for picture in pictures.open_pictures([(url, "messages") for url in urls]):
        pictures.decode(picture, "messages")
        sample = picture.resize((_SEEN_SIDE, _SEEN_SIDE), Image.Resampling.NEAREST).convert("RGBA")
        picture.close()
        on_white = Image.alpha_composite(Image.new("RGBA", sample.size, "white"), sample).convert("RGB")
        counts = on_white.quantize(palette=palette, dither=Image.Dither.NONE).histogram()
        colours.append(list(COLOURS)[counts.index(max(counts))])
    return colours
