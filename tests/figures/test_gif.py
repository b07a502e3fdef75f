"""The GIF encoder. tests/browser/test_gif.py covers the frames that the player draws."""

import io

import numpy as np
import pytest
from PIL import Image, ImageSequence

from em import DataError
from em.figures.gif import MAX_IMAGE_COUNT, MAX_IMAGE_SIDE, encode_gif


def make_png(offset=0, size=(60, 20)):
    image = Image.new("RGB", size, "white")
    image.paste("#2b7bd6", (offset, 5, offset + 10, 15))
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


def test_pixels_and_durations_survive_encoding():
    png_files = [make_png(offset) for offset in (0, 10, 20, 30)]
    gif = Image.open(io.BytesIO(encode_gif(png_files, [0.5, 0.09, 0.09, 4])))
    assert gif.info["loop"] == 0
    durations = []
    for frame, png in zip(ImageSequence.Iterator(gif), png_files, strict=True):
        expected = np.asarray(Image.open(io.BytesIO(png)), int)
        np.testing.assert_allclose(np.asarray(frame.convert("RGB"), int), expected, atol=2)
        durations.append(frame.info["duration"])
    assert durations == [500, 90, 90, 4000]


@pytest.mark.parametrize(
    ("png_files", "seconds"),
    [
        ([], []),
        ([make_png()], [1, 1]),
        ([make_png()] * (MAX_IMAGE_COUNT + 1), [1] * (MAX_IMAGE_COUNT + 1)),
        ([make_png(size=(MAX_IMAGE_SIDE + 1, 20))], [1]),
    ],
    ids=["empty", "unequal lengths", "too many", "too wide"],
)
def test_input_past_the_limits_is_rejected(png_files, seconds):
    with pytest.raises(DataError, match="A GIF"):
        encode_gif(png_files, seconds)
