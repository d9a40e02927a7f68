import pickle

import numpy as np
import pytest
import torch
from PIL import Image

import typedtensor as tt
from tests.support.reference import assert_close, to_torch
from typedtensor.vision.transforms import (
    CenterCrop,
    Compose,
    Normalize,
    Preprocessing,
    RandomCrop,
    RandomHorizontalFlip,
    RandomVerticalFlip,
    Resize,
    ToFloat,
)


def pixels(*shape):
    return tt.randint(256, shape, dtype=tt.uint8)


def by_pillow(image, sides, mode):
    picture = Image.fromarray(image.permute(1, 2, 0).numpy())
    resized = picture.resize(sides[::-1], Image.Resampling[mode.upper()])
    return np.array(resized).transpose(2, 0, 1)


SIZES = [(10, (10, 14)), (50, (50, 73)), ([10], (10, 14)), ((7, 40), (7, 40))]


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
@pytest.mark.parametrize(("size", "sides"), SIZES)
def test_bytes_are_resized_as_pillow_does(size, sides, mode):
    batch = pixels(2, 3, 21, 31)
    expected = np.stack([by_pillow(image, sides, mode) for image in batch])
    np.testing.assert_array_equal(Resize(size, mode)(batch).numpy(), expected, strict=True)
    np.testing.assert_array_equal(Resize(size, mode)(batch[1]).numpy(), expected[1], strict=True)


def test_bytes_on_a_gpu_are_resized_within_a_level_of_pillow(stand_in):
    image = pixels(3, 21, 31)
    resized = Resize(10)(image.to("cuda"))
    assert (resized.dtype, resized.device.type) == (tt.uint8, "cuda")
    expected = by_pillow(image, (10, 14), "bilinear").astype(int)
    np.testing.assert_allclose(resized.cpu().numpy(), expected, atol=1)


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact", "bilinear", "bicubic"])
@pytest.mark.parametrize(("size", "sides"), SIZES)
def test_floats_are_resized_as_pytorch_does(device, size, sides, mode):
    batch = tt.rand(2, 3, 21, 31)
    smooth = mode.startswith("bi")
    expected = torch.nn.functional.interpolate(to_torch(batch), sides, mode=mode, antialias=smooth)
    assert_close(Resize(size, mode)(batch.to(device)), expected)


def test_the_nearest_byte_is_taken_unchanged():
    image = pixels(1, 8, 4)
    assert tt.equal(Resize(2, "nearest")(image), image[:, ::2, ::2])


@pytest.mark.parametrize(
    ("own", "size", "expected"),
    [
        (6, 2, [3, 4]),
        (3, 2, [1, 2]),
        (5, 2, [3, 4]),
        (7, 2, [3, 4]),
        (2, 2, [1, 2]),
        (2, 5, [0, 1, 2, 0, 0]),
    ],
)
def test_a_centre_crop_rounds_halves_to_even_and_pads_a_small_image(device, own, size, expected):
    line = tt.arange(1, own + 1, dtype=tt.uint8, device=device)
    assert CenterCrop((1, size))(line.view(1, 1, -1)).flatten().tolist() == expected
    assert CenterCrop((size, 1))(line.view(1, -1, 1)).flatten().tolist() == expected


@pytest.mark.parametrize(
    ("options", "margins"),
    [
        ({}, ((0, 0), (0, 0))),
        ({"padding": 1, "fill": 99}, ((1, 1), (1, 1))),
        ({"padding": (1, 0), "padding_mode": "edge"}, ((0, 0), (1, 1))),
        ({"padding": (1, 2, 0, 0), "padding_mode": "reflect"}, ((2, 0), (1, 0))),
        ({"size": (4, 2), "pad_if_needed": True}, ((1, 1), (0, 0))),
    ],
)
def test_a_random_crop_reaches_every_place_and_no_other(options, margins):
    plane, options = np.arange(1, 10, dtype=np.uint8).reshape(3, 3), {"size": (2, 2)} | options
    mode = options.get("padding_mode", "constant")
    fill = {"constant_values": options.get("fill", 0)} if mode == "constant" else {}
    padded = np.pad(plane, margins, mode, **fill)
    windows = np.lib.stride_tricks.sliding_window_view(padded, options["size"])
    crop = RandomCrop(**options)
    found = {crop(tt.from_numpy(plane)[None]).numpy().tobytes() for _ in range(200)}
    assert found == {window.tobytes() for row in windows for window in row}


@pytest.mark.parametrize(("cls", "dim"), [(RandomHorizontalFlip, 2), (RandomVerticalFlip, 1)])
def test_a_flip_happens_with_its_probability(cls, dim):
    image = pixels(3, 4, 5)
    assert tt.equal(cls(1)(image), image.flip(dim))
    assert tt.equal(cls(0)(image), image)
    assert 30 < sum(not tt.equal(cls(0.25)(image), image) for _ in range(200)) < 70


def test_the_seed_decides_a_chain_and_its_pickled_copy():
    chain = Compose(RandomCrop(4), RandomHorizontalFlip(), ToFloat())
    image, results = pixels(3, 30, 30), []
    for seed, steps in [(1, chain), (1, pickle.loads(pickle.dumps(chain))), (2, chain)]:
        tt.manual_seed(seed)
        results.append(steps(image).tolist())
    assert results[0] == results[1] != results[2]


@pytest.mark.parametrize("dtype", [tt.float16, tt.float32, tt.float64])
def test_bytes_become_normalized_floats(device, dtype):
    image = tt.tensor([0, 255], dtype=tt.uint8, device=device).expand(3, 1, 2)
    result = Compose(ToFloat(dtype), Normalize([0, 0.5, 1], [0.5]))(image)
    assert (result.dtype, result.tolist()) == (dtype, [[[0, 2]], [[-1, 1]], [[-2, 0]]])


def test_a_chain_takes_functions_and_lists():
    steps, image = [CenterCrop(1), lambda image: image + 1], tt.zeros(1, 3, 3)
    assert Compose(steps)(image).tolist() == Compose(*steps)(image).tolist() == [[[1]]]


def test_preprocessing_is_the_usual_recipe():
    image = pixels(3, 40, 60)
    cropped = by_pillow(image, (20, 30), "bicubic")[:, 2:18, 7:23] / 255
    expected = (cropped.T - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    np.testing.assert_allclose(
        Preprocessing(16, 20, "bicubic")(image).numpy(), expected.T, atol=1e-6
    )


def test_a_thin_strip_is_not_enlarged_whole():
    strip = tt.zeros(3, 1, 1_000_000, dtype=tt.uint8)
    strip[..., 499_990:500_010] = 255
    assert tt.equal(Preprocessing(mean=(0,), std=(1,))(strip), tt.ones(3, 224, 224))


@pytest.mark.parametrize(
    ("attempt", "error", "message"),
    [
        (lambda: Resize(0), tt.ShapeError, "Resize .*size"),
        (lambda: Resize((1, 2, 3)), tt.ShapeError, "Resize .*size"),
        (lambda: Resize(2, "cubic"), ValueError, "interpolation must be one of"),
        (lambda: Resize(2)(pixels(4, 4)), tt.ShapeError, r"Resize needs .*\(C, H, W\)"),
        (lambda: Resize(2)(pixels(1, 4, 4).long()), tt.DTypeError, "UInt8 or floating"),
        (lambda: Resize(2)(Image.new("L", (4, 4))), TypeError, "read files with read_image"),
        (lambda: RandomCrop(5)(pixels(1, 4, 9)), tt.ShapeError, "pad_if_needed=True"),
        (lambda: RandomCrop(2, (1, 2, 3)), tt.ShapeError, "one, two or four values"),
        (lambda: RandomHorizontalFlip(50), ValueError, "p must be from 0 to 1"),
        (lambda: ToFloat()(tt.rand(1, 2, 2)), tt.DTypeError, "ToFloat needs a UInt8 image"),
        (lambda: ToFloat(tt.int32), tt.DTypeError, "floating dtype"),
        (lambda: Normalize([0], [1])(pixels(1, 2, 2)), tt.DTypeError, "convert it with ToFloat"),
        (lambda: Normalize([0] * 3, [1])(tt.rand(1, 2, 2)), tt.ShapeError, "mean for 3 channels"),
        (lambda: Normalize([0], [0]), ValueError, "std with no zero"),
        (lambda: Compose(ToFloat(), 3), TypeError, "modules or functions, got int"),
        (lambda: Compose(ToFloat, CenterCrop(2)), TypeError, r"ToFloat\(\)"),
        (lambda: Preprocessing(300), ValueError, "crop_size must be from 1 to resize_size"),
    ],
)
def test_a_mistake_is_explained(attempt, error, message):
    with pytest.raises(error, match=message):
        attempt()


def test_a_subclass_chooses_where_to_crop():
    class Corner(RandomCrop):
        def get_params(self, img, output_size):
            return 2, 1, *output_size

    assert Corner((1, 2))(tt.arange(9.0).reshape(1, 3, 3)).tolist() == [[[7, 8]]]
    with pytest.raises(ValueError, match="cannot crop"):
        RandomCrop.get_params(tt.ones(1, 3, 3), (4, 1))
