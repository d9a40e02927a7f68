import struct
import sys
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

import typedtensor as tt
from tests.vision.dirty import FORMS, encoded, half_a_jpeg, oriented
from typedtensor import vision

RED, GREEN, BLUE = [255, 0, 0], [0, 255, 0], [0, 0, 255]
BLACK, WHITE = [0, 0, 0], [255, 255, 255]


@pytest.fixture
def read(tmp_path):
    """The rows of pixels that are read from a file with some content."""

    def rows(content, name="image.png"):
        (tmp_path / name).write_bytes(content)
        image = vision.read_image(tmp_path / name)
        assert (image.dtype, image.ndim, len(image)) == (tt.uint8, 3, 3)
        return image.permute(1, 2, 0).numpy()

    return rows


def strip(mode, *pixels):
    image = Image.new(mode, (len(pixels), 1))
    for x, pixel in enumerate(pixels):
        image.putpixel((x, 0), pixel)
    return image


def noise(height, width):
    return np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8)


def test_a_sideways_jpeg_is_turned_upright(read):
    left_is_white = Image.fromarray(np.array([[255, 255, 0, 0]] * 2, np.uint8))
    rows = read(encoded(left_is_white, "JPEG", exif=oriented(6), quality=100), "a.jpg")
    np.testing.assert_allclose(rows, [[WHITE] * 2] * 2 + [[BLACK] * 2] * 2, atol=3)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_applied_once(read, kind, orientation):
    picture = Image.fromarray(noise(16, 32))
    stored = Image.fromarray(read(encoded(picture, kind)))
    stored.getexif().update(oriented(orientation))
    rows = read(encoded(picture, kind, exif=oriented(orientation)))
    assert rows.shape[:2] == ((32, 16) if orientation > 4 else (16, 32))
    np.testing.assert_array_equal(rows, ImageOps.exif_transpose(stored))


@pytest.mark.filterwarnings("ignore:.*EXIF")
@pytest.mark.parametrize(
    "exif", [oriented(0), oriented(9), b"Exif\0\0II*\0\xff\xff", b"Exif\0\0no"]
)
def test_senseless_metadata_leaves_the_picture_as_stored(read, exif):
    np.testing.assert_array_equal(
        read(encoded(Image.fromarray(noise(2, 4)), "PNG", exif=exif)), noise(2, 4)
    )


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "PPM", "JPEG2000"])
def test_16_bit_grey_is_scaled_and_not_clipped(read, kind):
    deep = Image.fromarray(np.array([[0, 256, 32768, 65535]], np.uint16))
    assert read(encoded(deep, kind)).tolist() == [[[value] * 3 for value in (0, 1, 128, 255)]]


def tiff(values, bits, order="<", photometric=1, compressed=False, channels=1):
    """A TIFF of one row, made without Pillow, which writes few of these kinds."""
    data = values.astype(values.dtype.newbyteorder(order)).tobytes()
    if bits == 12:
        data = bytes.fromhex("".join(f"{value:03x}" for value in values))
    data = zlib.compress(data) if compressed else data
    tags = {256: len(values) // channels, 257: 1, 258: bits, 259: 8 if compressed else 1}
    tags |= {262: photometric, 273: 8, 277: channels, 278: 1, 279: len(data)}
    tags[339] = "_uif".index(values.dtype.kind)
    entries = b"".join(struct.pack(f"{order}HHIH2x", tag, 3, 1, tags[tag]) for tag in tags)
    data += bytes(len(data) % 2)
    head = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8 + len(data))
    return head + data + struct.pack(f"{order}H", len(tags)) + entries + bytes(4)


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    ("dtype", "bits", "top"),
    [
        *[("u1", 8, 255), ("u2", 12, 4095), ("u2", 16, 65535), ("u4", 32, 2**32 - 1)],
        *[("i1", 8, 127), ("i2", 16, 32767), ("i4", 32, 2**31 - 1), ("i4", 32, 65535)],
        *[("f2", 16, 1), ("f4", 32, 1)],
    ],
)
def test_a_grey_tiff_of_any_depth_sign_order_and_polarity(
    read, dtype, bits, top, order, compressed
):
    values = (np.array([0, 0.12, 0.6, 1]) * top).astype(dtype)
    expected = np.rint(values.astype(float) * 255 / top)[None, :, None].repeat(3, axis=2)
    np.testing.assert_array_equal(read(tiff(values, bits, order, 1, compressed)), expected)
    np.testing.assert_array_equal(read(tiff(values, bits, order, 0, compressed)), 255 - expected)


@pytest.mark.parametrize("order", "<>")
def test_a_deep_tiff_is_turned_upright(read, order):
    deep = Image.fromarray(np.array([[0, 65280]], f"{order}u2"))
    assert read(encoded(deep, "TIFF", exif=oriented(6)))[..., 0].tolist() == [[0], [254]]


@pytest.mark.parametrize("top", [15, 255, 1023, 4095, 65535])
def test_a_pgm_is_scaled_by_its_own_maximum(read, top):
    values = np.array([0, top // 3, top], ">u2" if top > 255 else "u1")
    for content in (
        b"P5 3 1 %d\n" % top + values.tobytes(),
        b"P2 3 1 %d 0 %d %d" % (top, *values[1:]),
    ):
        assert read(content)[0, :, 0].tolist() == [0, 85, 255]


def with_palette(image):
    image.putpalette(RED + GREEN + BLUE)
    return image


@pytest.mark.parametrize(
    ("image", "options", "expected"),
    [
        (strip("L", 0, 77), {}, [BLACK, [77] * 3]),
        (strip("1", 0, 1), {}, [BLACK, WHITE]),
        (strip("LA", (0, 255), (0, 0)), {}, [BLACK, WHITE]),
        (strip("RGBA", (*RED, 255), (*RED, 0), (*RED, 128)), {}, [RED, WHITE, [255, 127, 127]]),
        (strip("RGB", (*RED,), (*BLUE,)), {"transparency": (*BLUE,)}, [RED, WHITE]),
        (strip("I;16", 0, 256), {"transparency": 256}, [BLACK, WHITE]),
        (with_palette(strip("P", 2, 0, 1)), {}, [BLUE, RED, GREEN]),
        (with_palette(strip("P", 2, 0, 1)), {"transparency": 1}, [BLUE, RED, WHITE]),
        (with_palette(strip("P", 2, 0)), {"transparency": b"\0\xff\xff"}, [BLUE, WHITE]),
        (with_palette(strip("P", 2, 0, 1)), {"kind": "GIF"}, [BLUE, RED, GREEN]),
        (strip("CMYK", (0, 255, 255, 0), (0, 0, 0, 255)), {"kind": "TIFF"}, [RED, BLACK]),
        (strip("F", 0.0, 0.2, 1.0), {"kind": "TIFF"}, [BLACK, [51] * 3, WHITE]),
        (strip("RGB", (*RED,), (*BLUE,)), {"kind": "BMP"}, [RED, BLUE]),
    ],
)
def test_each_colour_mode_gives_the_right_colours(read, image, options, expected):
    assert read(encoded(image, **{"kind": "PNG"} | options)).tolist() == [expected]


def test_a_cmyk_jpeg_is_not_inverted(read):
    rows = read(encoded(Image.new("CMYK", (8, 8), (0, 255, 255, 0)), "JPEG"), "print.jpg")
    np.testing.assert_allclose(rows, [[RED] * 8] * 8, atol=2)


@pytest.mark.parametrize("kind", ["GIF", "MPO", "TIFF"])
def test_of_several_frames_the_first_is_read(read, kind):
    first, second = (Image.new("RGB", (8, 8), colour) for colour in ("red", "blue"))
    rows = read(encoded(first, kind, save_all=True, append_images=[second]))
    np.testing.assert_allclose(rows, [[RED] * 8] * 8, atol=2)


@pytest.mark.parametrize("pattern", FORMS)
def test_a_file_is_read_by_content_whatever_its_name(read, pattern):
    grey = np.add.outer(np.arange(24) * 8, np.arange(16) * 3).astype(np.uint8)
    rows = read(FORMS[pattern](Image.fromarray(grey)), pattern.format(1))
    np.testing.assert_allclose(rows, np.dstack([grey] * 3), atol=4)


def png_that_claims(width, height):
    content = bytearray(encoded(Image.new("1", (1, 1)), "PNG"))
    content[16:24] = struct.pack(">II", width, height)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    return bytes(content)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"<html>Not found</html>", "is not an image in any of JPEG, PNG"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 1 1\n", "is not an image"),
        (half_a_jpeg(), "is damaged: .*truncated"),
        (encoded(Image.fromarray(noise(64, 64)), "PNG")[:5000], "is damaged"),
        (encoded(strip("F", 0.0, 7.0), "TIFF"), "has values outside 0 to 1"),
        (tiff(np.array([-1, 5], "i2"), 16), "has values outside 0 to 32767"),
        (tiff(np.array([np.nan], "f4"), 32), "has values outside 0 to 1"),
        (tiff(np.zeros(2), 64), "has grey of 64 bits"),
        (tiff(np.zeros(2, "u2"), 16, channels=2), "has several channels of 16-bit grey"),
        (tiff(np.zeros(2, "u2"), 16, photometric=77), "is a TIFF that is damaged or of an unknown"),
        (png_that_claims(9000, 9000), "is 9,000 by 9,000, past the limit of 80,000,000 pixels"),
        (png_that_claims(10_000, 10_000), "is .*past the limit of 80,000,000 pixels"),
        (png_that_claims(90_000, 90_000), "is past the limit of 80,000,000 pixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_is_refused_by_name(read, content, message):
    with pytest.raises(ValueError, match=rf"photo\.jpg {message}"):
        read(content, "photo.jpg")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere"):
        vision.read_image(tmp_path / "nowhere.png")


def test_without_pillow_the_error_says_what_to_install(read, monkeypatch):
    for name in ("PIL", "PIL.Image"):
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setattr(sys, "path", [])
    with pytest.raises(ModuleNotFoundError, match="'vision' extra"):
        read(b"")
