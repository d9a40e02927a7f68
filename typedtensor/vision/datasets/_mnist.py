"""MNIST and Fashion-MNIST."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import ClassVar, Generic, Literal, TypeAlias, cast

import numpy as np
from typing_extensions import TypeVar

from typedtensor._ops.creation.from_data import from_numpy
from typedtensor._rules.dtypes import Int64, UInt8
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import Shape
from typedtensor.data import Dataset
from typedtensor.vision.datasets._download import download_file
from typedtensor.vision.datasets._idx import read_idx

__all__ = ["MNIST", "FashionMNIST"]

_Pixels: TypeAlias = Tensor[UInt8, Shape[Literal[1], Literal[28], Literal[28]]]
_Image = TypeVar("_Image", default=_Pixels)
_Label = TypeVar("_Label", default=int)


class MNIST(Dataset[tuple[_Image, _Label]], Generic[_Image, _Label]):
    """Handwritten digits: 60,000 to train on and 10,000 to test on.

    The IDX files, gzipped or plain, are read from `root/MNIST/raw`, or else from `root` itself.
    With `download`, those missing from `root/MNIST/raw` are first fetched and verified.

    An item is a UInt8 image of shape (1, 28, 28) and its label, after `transform` and
    `target_transform`. `images` and `labels` hold them all, untransformed.
    """

    classes: ClassVar[Sequence[str]] = tuple("0123456789")
    mirrors: ClassVar[Sequence[str]] = (
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        "https://storage.googleapis.com/cvdf-datasets/mnist/",
    )
    resources: ClassVar[Sequence[tuple[str, str]]] = (
        ("train-images-idx3-ubyte.gz", "f68b3c2dcbeaaa9fbdd348bbdeb94873"),
        ("train-labels-idx1-ubyte.gz", "d53e105ee54ea40749a09fcbcd1e9432"),
        ("t10k-images-idx3-ubyte.gz", "9fb629c4189551a2d022fa330f9573f3"),
        ("t10k-labels-idx1-ubyte.gz", "ec29112dd5afa0611ce80d1b7f02629c"),
    )

    images: Tensor[UInt8, Shape[int, Literal[28], Literal[28]]]
    labels: Tensor[Int64, Shape[int]]

    def __init__(
        self,
        root: str | os.PathLike[str],
        train: bool = True,
        transform: Callable[[_Pixels], _Image] | None = None,
        target_transform: Callable[[int], _Label] | None = None,
        download: bool = False,
    ) -> None:
        self.root, self.train = Path(root).expanduser(), train
        self.transform, self.target_transform = transform, target_transform
        split = "train" if train else "t10k"
        images_path = self._locate(f"{split}-images-idx3-ubyte", download)
        labels_path = self._locate(f"{split}-labels-idx1-ubyte", download)
        if images_path.is_file() and labels_path.is_file():
            images, labels = read_idx(images_path, (28, 28)), read_idx(labels_path, ())
        else:  # a dry run has downloaded nothing
            count = 60_000 if train else 10_000
            images = np.zeros((count, 28, 28), np.uint8)
            labels = (np.arange(count) % len(self.classes)).astype(np.uint8)
        if len(images) != len(labels):
            raise ValueError(
                f"{images_path} has {len(images)} images, "
                f"but {labels_path} has {len(labels)} labels"
            )
        if labels.max() >= len(self.classes):
            raise ValueError(
                f"{labels_path} has the label {labels.max()}, "
                f"but the classes are 0 to {len(self.classes) - 1}"
            )
        self.images = from_numpy(images)
        self.labels = from_numpy(labels.astype(np.int64))

    @property
    def raw_folder(self) -> str:
        """Where the files are kept: under the name of the class that lists their `resources`."""
        owner = next(cls for cls in type(self).__mro__ if "resources" in vars(cls))
        return str(self.root / owner.__name__ / "raw")

    @property
    def data(self) -> Tensor[UInt8, Shape[int, Literal[28], Literal[28]]]:
        """`images`, by torchvision's name."""
        return self.images

    @data.setter
    def data(self, images: Tensor[UInt8, Shape[int, Literal[28], Literal[28]]]) -> None:
        self.images = images

    @property
    def targets(self) -> Tensor[Int64, Shape[int]]:
        """`labels`, by torchvision's name."""
        return self.labels

    @targets.setter
    def targets(self, labels: Tensor[Int64, Shape[int]]) -> None:
        self.labels = labels

    def _locate(self, name: str, download: bool) -> Path:
        raw = Path(self.raw_folder)
        # The two datasets name their files alike, so loose ones do not satisfy a download.
        for folder in (raw,) if download else (raw, self.root):
            for path in (folder / name, folder / f"{name}.gz"):
                if path.is_file():
                    return path
        if not download:
            raise FileNotFoundError(f"found no {name} or {name}.gz in {self.root} or in {raw}")
        urls = [f"{mirror}{name}.gz" for mirror in self.mirrors]
        download_file(urls, dict(self.resources)[f"{name}.gz"], raw / f"{name}.gz")
        return raw / f"{name}.gz"

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[_Image, _Label]:
        # A copy, so that a transform that works in place leaves the dataset alone.
        image, label = self.images[index].unsqueeze(0).clone(), int(self.labels[index])
        return (
            cast("_Image", image) if self.transform is None else self.transform(image),
            cast("_Label", label)
            if self.target_transform is None
            else self.target_transform(label),
        )


class FashionMNIST(MNIST[_Image, _Label]):
    """Zalando's pictures of clothes, in MNIST's form. Its folder is `root/FashionMNIST/raw`."""

    classes = (
        *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
        *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
    )
    mirrors = (
        "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
    )
    resources: ClassVar[Sequence[tuple[str, str]]] = (
        ("train-images-idx3-ubyte.gz", "8d4fb7e6c68d591d4c3dfef9ec88bf0d"),
        ("train-labels-idx1-ubyte.gz", "25c81989df183df01b3e8a0aad5dffbe"),
        ("t10k-images-idx3-ubyte.gz", "bef4ecab320f06d8554ea6380940ec79"),
        ("t10k-labels-idx1-ubyte.gz", "bb300cfdad3c16e7a12a480ee83cd310"),
    )
