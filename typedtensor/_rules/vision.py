"""Rules for images: tensors whose last three dims are channels, height and width."""

from collections.abc import Sequence

from typedtensor._rules import dtypes
from typedtensor._rules.dtypes import DType, Floating, UInt8, show_dtype
from typedtensor._rules.errors import DTypeError, ShapeError
from typedtensor._rules.layers import layer
from typedtensor._rules.nn.windows import per_dim
from typedtensor._rules.sizes.dims import (
    Dim,
    Dims,
    Unknown,
    differ,
    less,
    most_precise,
    show_shape,
    smaller,
)
from typedtensor._rules.spec import (
    DimOrDims,
    Spec,
    as_dims,
    require_at_least,
    require_dtype,
    require_rank,
    shapes_differ,
)

_TO_FLOAT = "convert it with ToFloat"


def require_images(image: Spec) -> None:
    if image.ndim < 3 or 0 in image.shape[-3:]:
        raise ShapeError(f"needs an image of shape (C, H, W) or a batch of them, got {image}")


def require_pixels(image: Spec) -> None:
    require_dtype(image.dtype, (UInt8, Floating), "a UInt8 or floating image")


def with_sides(image: Spec, sides: Dims) -> Spec:
    require_images(image)
    return image.with_shape((*image.shape[:-2], *sides))


def margins(padding: DimOrDims | None) -> Dims:
    """Left, top, right and bottom, from one value, two or four."""
    given = as_dims(0 if padding is None else padding)
    if len(given) not in (1, 2, 4):
        raise ShapeError(f"needs one, two or four values for padding, got {padding}")
    require_at_least(0, padding=given)
    return given * (4 // len(given))


@layer
class Resize:
    size: DimOrDims

    def __post_init__(self) -> None:
        per_dim(self.size, 2, "size")

    def forward(self, image: Spec) -> Spec:
        require_images(image)
        require_pixels(image)
        sizes, (height, width) = as_dims(self.size), image.shape[-2:]
        if len(sizes) == 2:
            return with_sides(image, sizes)
        if not isinstance(height, int) or not isinstance(width, int):
            return with_sides(image, (Unknown(), Unknown()))
        shorter = min(height, width)
        return with_sides(image, (sizes[0] * height // shorter, sizes[0] * width // shorter))


@layer
class CenterCrop:
    size: DimOrDims

    def __post_init__(self) -> None:
        per_dim(self.size, 2, "size")

    def forward(self, image: Spec) -> Spec:
        return with_sides(image, per_dim(self.size, 2, "size"))


@layer
class RandomCrop:
    size: DimOrDims
    padding: DimOrDims | None = None
    pad_if_needed: bool = False

    def __post_init__(self) -> None:
        per_dim(self.size, 2, "size")
        margins(self.padding)

    def forward(self, image: Spec) -> Spec:
        require_images(image)
        sides, (left, top, right, bottom) = per_dim(self.size, 2, "size"), margins(self.padding)
        padded = (image.shape[-2] + top + bottom, image.shape[-1] + left + right)
        if not self.pad_if_needed and any(map(less, padded, sides)):
            raise ShapeError(
                f"cannot cut {show_shape(sides)} from {image}; "
                "resize it first, or pass pad_if_needed=True"
            )
        return with_sides(image, sides)


@layer
class RandomHorizontalFlip:
    def forward(self, image: Spec) -> Spec:
        require_images(image)
        return image


@layer
class RandomVerticalFlip(RandomHorizontalFlip):
    pass


@layer
class ToFloat:
    dtype: DType = dtypes.float32

    def __post_init__(self) -> None:
        require_dtype(self.dtype, Floating, "a floating dtype")

    def forward(self, image: Spec) -> Spec:
        require_dtype(image.dtype, UInt8, "a UInt8 image")
        return image.with_dtype(self.dtype)


@layer
class Normalize:
    mean: Sequence[float]
    std: Sequence[float]

    def forward(self, image: Spec) -> Spec:
        require_images(image)
        require_dtype(image.dtype, Floating, "a floating image", _TO_FLOAT)
        for name, values in (("mean", self.mean), ("std", self.std)):
            if len(values) != 1 and differ(len(values), image.shape[-3]):
                raise ShapeError(
                    f"has a {name} for {len(values)} channels, but {image} has {image.shape[-3]}"
                )
        return image


def _stacked(images: Sequence[Spec]) -> Spec:
    if not images:
        raise ShapeError("needs at least one image")
    first = images[0]
    require_rank(first, 3, name="images")
    for other in images:
        if other.dtype is not first.dtype:
            kinds = f"{show_dtype(first.dtype)} and {show_dtype(other.dtype)}"
            raise DTypeError(f"needs images of one dtype, got {kinds}")
        if shapes_differ(first.shape, other.shape):
            raise ShapeError(f"needs images of one shape, got {first} and {other}")
    columns = zip(*(each.shape for each in images), strict=True)
    return first.with_shape((len(images), *(most_precise(*column) for column in columns)))


def make_grid(
    tensor: Spec | Sequence[Spec], nrow: Dim = 8, padding: Dim = 2, normalize: bool = False
) -> Spec:
    batch = tensor if isinstance(tensor, Spec) else _stacked(tensor)
    require_rank(batch, 2, 3, 4, name="an image or a batch")
    require_at_least(1, nrow=nrow)
    require_at_least(0, padding=padding)
    if normalize:
        require_dtype(batch.dtype, Floating, "floating images to normalize", _TO_FLOAT)
    if 0 in batch.shape:
        raise ShapeError(f"needs at least one image with at least one pixel, got {batch}")
    count, channels, height, width = (1, 1, *batch.shape)[-4:]
    channels = 3 if channels == 1 else channels
    if count == 1:
        return batch.with_shape((channels, height, width))
    columns = smaller(nrow, count)
    rows = (count + columns - 1) // columns
    sides = (rows * (height + padding) + padding, columns * (width + padding) + padding)
    return batch.with_shape((channels, *sides))


def write_image(image: Spec) -> None:
    require_pixels(image)
    channels = image.shape[0] if image.ndim == 3 else 1
    unusual = isinstance(channels, int) and channels not in (1, 3, 4)
    if image.ndim not in (2, 3) or unusual or 0 in image.shape:
        fix = "; join a batch with make_grid" if image.ndim == 4 else ""
        raise ShapeError(f"needs (H, W), or (C, H, W) with 1, 3 or 4 channels, got {image}{fix}")
