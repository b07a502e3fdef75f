"""Encode the frames that the player has drawn as a GIF."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from em.errors import DataError

MAX_IMAGE_COUNT = 200
MAX_IMAGE_SIDE = 1_200
_PALETTE_SIZE = 255  # Pillow uses the last entry for pixels that do not change.
_PALETTE_SAMPLE_COUNT = 10
_MIN_WHITE_LEVEL = 250


def encode_gif(png_files: Sequence[bytes], seconds: Sequence[float]) -> bytes:
    """Return a looping GIF of `png_files`, each shown for its entry of `seconds`.

    Raises `DataError` past `MAX_IMAGE_COUNT` images or `MAX_IMAGE_SIDE` pixels a side.
    """
    if not 0 < len(png_files) == len(seconds) <= MAX_IMAGE_COUNT:
        raise DataError(
            f"A GIF needs 1 to {MAX_IMAGE_COUNT} images with one duration each, got "
            f"{len(png_files)} images and {len(seconds)} durations."
        )
    # One palette for all images keeps unchanged pixels equal, so that they are stored once.
    sample_indices = np.linspace(0, len(png_files) - 1, _PALETTE_SAMPLE_COUNT).astype(int)
    samples = np.vstack([np.asarray(_decode_png(png_files[index])) for index in sample_indices])
    palette = Image.fromarray(samples).quantize(_PALETTE_SIZE, Image.Quantize.FASTOCTREE)
    colours = np.reshape(palette.getpalette() or [], (-1, 3))
    colours[colours.min(axis=1) >= _MIN_WHITE_LEVEL] = 255
    palette.putpalette(colours.ravel().tolist())
    first, *others = (
        _decode_png(png).quantize(palette=palette, dither=Image.Dither.NONE) for png in png_files
    )
    output = io.BytesIO()
    milliseconds = [round(1000 * duration) for duration in seconds]
    first.save(output, "GIF", save_all=True, append_images=others, duration=milliseconds, loop=0)
    return output.getvalue()


def _decode_png(png: bytes) -> Image.Image:
    image = Image.open(io.BytesIO(png), formats=["PNG"])
    if max(image.size) > MAX_IMAGE_SIDE:
        raise DataError(f"A GIF may be {MAX_IMAGE_SIDE} pixels a side, got {image.size}.")
    return image.convert("RGB")
