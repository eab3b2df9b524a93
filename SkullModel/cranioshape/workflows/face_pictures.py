"""Pictures of a face in Frankfort orientation. Each says what it is, since it will be passed on alone."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from cranioshape.arrays import Floats
from cranioshape.geometry.surface import Surface
from cranioshape.io.portraits import FRONT, MARGIN, PROFILE, portrait

VIEWS = {"front": FRONT, "profile": PROFILE}
_CAPTION = "An approximation from the skull. It cannot identify a person."
_BAR_MM = 50


def picture(face: Surface, view: Floats, pixels: int, unreliable: bool) -> Image.Image:
    """Of an upright face, with a scale."""
    image = _captioned(portrait(face, view, pixels, face), unreliable)
    draw, length = ImageDraw.Draw(image), _BAR_MM * pixels / (MARGIN * np.ptp(face.points, axis=0).max())
    left, level = 0.03 * pixels, 0.05 * pixels
    draw.line((left, level, left + length, level), "black", max(pixels // 300, 1))
    draw.text((left, 0.04 * pixels), f"{_BAR_MM} mm", "black", ImageFont.load_default(pixels / 45), "ls")
    return image


def gallery(faces: Sequence[Surface], pixels: int, unreliable: bool) -> Image.Image:
    """Upright faces side by side and to one scale, from the front and in profile."""
    rows = [np.hstack([np.asarray(portrait(f, view, pixels, faces[0])) for f in faces]) for view in VIEWS.values()]
    return _captioned(Image.fromarray(np.vstack(rows)), unreliable)


def _captioned(image: Image.Image, unreliable: bool) -> Image.Image:
    size = image.height / 40
    whole = Image.new("RGB", (image.width, image.height + int(2 * size)), "white")
    whole.paste(image)
    text, colour = (f"UNRELIABLE. {_CAPTION}", "red") if unreliable else (_CAPTION, "black")
    ImageDraw.Draw(whole).text(
        (image.width / 2, image.height + size / 2), text, colour, ImageFont.load_default(size), "mm"
    )
    return whole
