"""Datasets of image files."""

import unicodedata
from collections.abc import Callable, Mapping, Sequence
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


def _folders_in(root: Path) -> dict[str, Path]:
    found = [path for path in entries(root) if path.is_dir()]
    # macOS spells accents apart from their letters, which would change names and their order.
    named = {unicodedata.normalize("NFC", path.name): path for path in found}
    if len(named) < len(found):
        raise ValueError(f"{root} has folders whose names differ only in their encoding")
    return named


def _require_every_class(
    root: Path, class_to_idx: Mapping[str, int], filled: set[int], skipped: dict[Path, str]
) -> None:
    if empty := [str(root / name) for name, index in class_to_idx.items() if index not in filled]:
        raise FileNotFoundError(f"found no image in {', '.join(empty)}{listed(skipped)}")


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
        self.classes, self.class_to_idx = self.find_classes(self.root)
        found = self.make_dataset(  # as torchvision calls it; empty classes are reported below
            self.root, self.class_to_idx, extensions=None, is_valid_file=None, allow_empty=True
        )
        self.samples = [(Path(path), index) for path, index in found]
        self.skipped = faults([path for path, _ in self.samples], progress)
        loose = {path for path in entries(self.root) if not path.is_dir()}
        loose -= {path for path, _ in self.samples}
        self.skipped |= dict.fromkeys(sorted(loose), "is in no class's folder")
        self.samples = [sample for sample in self.samples if sample[0] not in self.skipped]
        self.targets = [index for _, index in self.samples]
        if not allow_empty:
            _require_every_class(self.root, self.class_to_idx, set(self.targets), self.skipped)
        warn_of(self.skipped, self.root)

    def find_classes(self, directory: Path) -> tuple[list[str], dict[str, int]]:
        """The classes' names in order, and the index of each. A subclass may choose others."""
        classes = sorted(_folders_in(directory))
        if not classes:
            raise FileNotFoundError(
                f"{directory} should hold one folder for each class: it has none"
            )
        return classes, {name: index for index, name in enumerate(classes)}

    @staticmethod
    def make_dataset(
        directory: Path,
        class_to_idx: Mapping[str, int],
        extensions: tuple[str, ...] | None = None,
        is_valid_file: Callable[[str], bool] | None = None,
        allow_empty: bool = False,
    ) -> Sequence[tuple[FilePath, int]]:
        """Each file that may be an image, with its class's index. A subclass may choose others.

        Only those with one of the `extensions`, or that `is_valid_file`, if either is given.
        """
        folders, above = _folders_in(directory), frozenset({directory.resolve()})
        found = [
            (path, class_to_idx[name])
            for name in sorted(class_to_idx)
            if (folder := folders.get(name, directory / name)).is_dir()
            for path in files_under(folder, above)
            if extensions is None or path.name.lower().endswith(extensions)
            if is_valid_file is None or is_valid_file(str(path))
        ]
        if not allow_empty:
            _require_every_class(directory, class_to_idx, {index for _, index in found}, {})
        return found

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
