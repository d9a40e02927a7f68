import numpy as np
import pytest
from PIL import Image

import typedtensor as tt
from typedtensor.vision import make_grid, read_image, write_image


def pixels(*shape):
    return tt.randint(256, shape, dtype=tt.uint8)


@pytest.mark.parametrize("shape", [(3, 5, 4), (3, 5, 1), (3, 1, 1), (1, 5, 4), (5, 4), (5, 1)])
@pytest.mark.parametrize("name", ["a.png", "b.BMP", "ç d.tiff"])
def test_a_written_image_reads_back(tmp_path, device, shape, name):
    image = pixels(*shape)
    write_image(image.to(device), tmp_path / name)
    assert tt.equal(read_image(tmp_path / name), image.expand(3, *shape[-2:]))


def test_a_fourth_channel_is_alpha(tmp_path):
    write_image(image := pixels(4, 2, 3), str(tmp_path / "a.png"))
    with Image.open(tmp_path / "a.png") as written:
        np.testing.assert_array_equal(written, image.permute(1, 2, 0).numpy())


@pytest.mark.parametrize("dtype", [tt.float16, tt.bfloat16, tt.float32, tt.float64])
def test_floats_are_scaled_rounded_and_clamped(tmp_path, dtype):
    image = tt.tensor([[-1, 0, 0.25, 1, float("inf")]], dtype=dtype, requires_grad=True)
    write_image(image, tmp_path / "a.png")
    assert read_image(tmp_path / "a.png")[0].tolist() == [[0, 0, 64, 255, 255]]


def test_quality_decides_the_size_of_a_jpeg(tmp_path):
    image = pixels(3, 32, 32)
    write_image(image, tmp_path / "fine.jpg")
    write_image(image, tmp_path / "rough.jpg", quality=10)
    assert (tmp_path / "rough.jpg").stat().st_size < (tmp_path / "fine.jpg").stat().st_size


@pytest.mark.parametrize(
    ("image", "name", "error", "message"),
    [
        (pixels(2, 3, 4, 4), "a.png", tt.ShapeError, "join a batch with make_grid"),
        (pixels(8, 8, 3), "a.png", tt.ShapeError, "1, 3 or 4 channels"),
        (pixels(3, 0, 4), "a.png", tt.ShapeError, "write_image needs"),
        (pixels(3, 4, 4).long(), "a.png", tt.DTypeError, "UInt8 or floating"),
        (tt.full((4, 4), float("nan")), "a.png", ValueError, "has NaN"),
        (pixels(4, 4, 4), "a.jpg", ValueError, "cannot write .*a.jpg.*RGBA"),
        (pixels(3, 4, 4), "a.picture", ValueError, "end it in .png or .jpg"),
    ],
)
def test_a_refused_write_leaves_the_older_file(tmp_path, image, name, error, message):
    (tmp_path / name).write_text("older")
    with pytest.raises(error, match=message):
        write_image(image, tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["older"]


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize(
    ("count", "nrow", "padding", "rows", "columns"),
    [(2, 8, 2, 1, 2), (5, 2, 1, 3, 2), (6, 3, 0, 2, 3), (3, 1, 3, 3, 1)],
)
def test_a_grid_has_each_image_in_its_cell(device, channels, count, nrow, padding, rows, columns):
    batch = pixels(count, channels, 4, 5)
    down, across = 4 + padding, 5 + padding
    sides = (rows * down + padding, columns * across + padding)
    expected = np.full((max(channels, 3), *sides), 7, np.uint8)
    for index, image in enumerate(batch.numpy()):
        top, left = index // columns * down + padding, index % columns * across + padding
        expected[:, top : top + 4, left : left + 5] = image
    for given in (batch.to(device), list(batch.to(device))):
        grid = make_grid(given, nrow, padding, pad_value=7)
        np.testing.assert_array_equal(grid.cpu().numpy(), expected, strict=True)


@pytest.mark.parametrize("shape", [(4, 5), (1, 4, 5), (3, 4, 5), (1, 3, 4, 5)])
def test_a_lone_image_gets_no_border(shape):
    image = tt.rand(shape, requires_grad=True)
    grid = make_grid(image)
    assert tt.equal(grid, image.reshape(-1, 4, 5).expand(3, 4, 5))
    assert not grid.requires_grad


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0, 0.25, 0.5, 1]),
        ({"scale_each": True}, [0, 1, 0, 1]),
        ({"value_range": (0, 2)}, [0, 0, 0.5, 1]),
    ],
)
def test_a_grid_can_be_normalized(options, expected):
    batch = tt.tensor([-1.0, 0, 1, 3]).view(2, 1, 1, 2)
    assert make_grid(batch, padding=0, normalize=True, **options)[0, 0].tolist() == expected
    assert batch.flatten().tolist() == [-1, 0, 1, 3]


@pytest.mark.parametrize(
    ("images", "options", "error", "message"),
    [
        ([], {}, tt.ShapeError, "at least one image"),
        (pixels(0, 3, 4, 4), {}, tt.ShapeError, "at least one image"),
        ([pixels(3, 4, 4), pixels(3, 4, 5)], {}, tt.ShapeError, "images of one shape"),
        ([pixels(3, 4, 4), tt.rand(3, 4, 4)], {}, tt.DTypeError, "images of one dtype"),
        (pixels(2, 3, 4, 4), {"nrow": 0}, tt.ShapeError, "nrow"),
        (pixels(2, 3, 4, 4), {"normalize": True}, tt.DTypeError, "ToFloat"),
        (tt.rand(2, 3, 4, 4), {"value_range": (-1, 1)}, ValueError, "normalize=True"),
    ],
)
def test_a_grid_that_cannot_be_made_is_refused(images, options, error, message):
    with pytest.raises(error, match=f"make_grid .*{message}"):
        make_grid(images, **options)
