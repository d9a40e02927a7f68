"""Datasets of image files."""

import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Generic, cast

from typing_extensions import TypeVar

from typedtensor.data import Dataset
from typedtensor.vision._reading import read_image
from typedtensor.vision._types import FilePath, Pixels
from typedtensor.vision.datasets._scanning import entries, faults, files_under, listed, warn_of

_Image = TypeVar("_Image", default=Pixels)
_Label = TypeVar("_Label", default=int)


def _folder(root: FilePath) -> Path:
    folder = Path(root).expanduser()
    if not folder.is_dir():
        raise FileNotFoundError(f"found no folder {folder}")
    return folder


def _loaded(path: Path, transform: Callable[[Pixels], _Image] | None) -> _Image:
    return cast("_Image", read_image(path)) if transform is None else transform(read_image(path))


class ImageFolder(Dataset[tuple[_Image, _Label]], Generic[_Image, _Label]):
    """Images with one folder for each class. An item is an image and its class's index.

    Every file is decoded once at the start, with a bar if `progress`. Those that `read_image`
    refuses are left out, named in a warning, and kept in `skipped` with the reason. Hidden and
    system files are ignored. A class with no image is an error unless `allow_empty`.

    `classes` has the names in order, `samples` each path with its index, and `targets` the indices.
    """

    def __init__(
        self,
        root: FilePath,
        transform: Callable[[Pixels], _Image] | None = None,
        target_transform: Callable[[int], _Label] | None = None,
        *,
        allow_empty: bool = False,
        progress: bool = False,
    ) -> None:
        self.root = _folder(root)
        self.transform, self.target_transform = transform, target_transform
        inside = entries(self.root)
        # macOS spells accents apart from their letters, which would change names and their order.
        named = sorted((unicodedata.normalize("NFC", p.name), p) for p in inside if p.is_dir())
        if not named:
            raise FileNotFoundError(
                f"{self.root} should hold one folder for each class: it has none"
            )
        self.classes = [name for name, _ in named]
        self.class_to_idx = {name: index for index, name in enumerate(self.classes)}
        if len(self.class_to_idx) < len(named):
            raise ValueError(f"{self.root} has folders whose names differ only in their encoding")
        above = frozenset({self.root.resolve()})
        found = [
            (path, index)
            for index, (_, folder) in enumerate(named)
            for path in files_under(folder, above)
        ]
        self.skipped = faults([path for path, _ in found], progress)
        self.skipped |= {path: "is in no class's folder" for path in inside if not path.is_dir()}
        self.samples = [sample for sample in found if sample[0] not in self.skipped]
        self.targets = [index for _, index in self.samples]
        filled = set(self.targets)
        empty = [str(folder) for index, (_, folder) in enumerate(named) if index not in filled]
        if empty and not allow_empty:
            raise FileNotFoundError(f"found no image in {', '.join(empty)}{listed(self.skipped)}")
        warn_of(self.skipped, self.root)

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> tuple[_Image, _Label]:
        path, label = self.samples[index]
        convert = self.target_transform
        target = cast("_Label", label) if convert is None else convert(label)
        return _loaded(path, self.transform), target


class UnlabeledImages(Dataset[_Image], Generic[_Image]):
    """Every image in a folder, at any depth, found and checked as `ImageFolder` does.

    An item is an image alone. `paths` has their files, and `skipped` those that were left out.
    """

    def __init__(
        self,
        root: FilePath,
        transform: Callable[[Pixels], _Image] | None = None,
        *,
        progress: bool = False,
    ) -> None:
        self.root, self.transform = _folder(root), transform
        found = list(files_under(self.root))
        self.skipped = faults(found, progress)
        self.paths = [path for path in found if path not in self.skipped]
        if not self.paths:
            raise FileNotFoundError(f"found no image in {self.root}{listed(self.skipped)}")
        warn_of(self.skipped, self.root)

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> _Image:
        return _loaded(self.paths[index], self.transform)
