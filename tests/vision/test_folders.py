import pytest
from PIL import Image

import typedtensor as tt
from tests.vision.dirty import BROKEN, FORMS, encoded, half_a_jpeg, oriented, write_garments
from typedtensor.data import DataLoader
from typedtensor.vision import read_image, transforms
from typedtensor.vision.datasets import ImageFolder, UnlabeledImages

pytestmark = pytest.mark.filterwarnings("error")

PNG = encoded(Image.new("RGB", (4, 2)), "PNG")


def fill(root, *names, content=PNG):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)


def names(paths, root):
    return [path.relative_to(root).as_posix() for path in paths]


def test_broken_files_are_skipped_counted_and_named_and_litter_is_ignored(tmp_path):
    write_garments(tmp_path, ["Trouser", "Bag"], len(FORMS))
    with pytest.warns(UserWarning, match=r"(?s)skipped 6 files.*empty.jpg is empty") as caught:
        photos = ImageFolder(tmp_path)
    assert caught[0].filename == __file__
    assert (photos.classes, photos.class_to_idx) == (["Bag", "Trouser"], {"Bag": 0, "Trouser": 1})
    assert {path.name for path in photos.skipped} == BROKEN
    assert "truncated" in photos.skipped[tmp_path / "Bag/half.jpg"]
    assert [label for _, label in photos] == photos.targets == [0] * 8 + [1] * 8
    assert {image.shape for image, _ in photos} == {(3, 28, 28)}

    with pytest.warns(UserWarning, match="skipped 6 files"):
        unlabeled = UnlabeledImages(tmp_path)
    assert unlabeled.paths == [path for path, _ in photos.samples]
    assert unlabeled.skipped == photos.skipped


def test_half_a_jpeg_passes_pillows_own_check(tmp_path):
    fill(tmp_path, "half.jpg", content=half_a_jpeg())
    with Image.open(tmp_path / "half.jpg") as image:
        image.verify()
    with pytest.raises(FileNotFoundError, match=r"(?s)found no image.*half.jpg is damaged"):
        UnlabeledImages(tmp_path)


@pytest.mark.parametrize(
    "litter",
    [".ipynb_checkpoints/1.png", "__MACOSX/a/1.png", "a/._1.jpg", "a/Thumbs.db", ".DS_Store"],
)
def test_litter_is_no_class_and_no_sample_even_if_it_is_an_image(tmp_path, litter):
    fill(tmp_path, "a/1.png", litter)
    photos = ImageFolder(tmp_path)
    assert (photos.classes, len(photos), photos.skipped) == (["a"], 1, {})


def test_a_sideways_photo_is_upright_in_a_dataset_as_it_is_alone(tmp_path):
    fill(tmp_path, "a/1.jpg", content=encoded(Image.new("L", (4, 2)), "JPEG", exif=oriented(6)))
    shapes = {ImageFolder(tmp_path)[0][0].shape, UnlabeledImages(tmp_path)[0].shape}
    assert shapes == {read_image(tmp_path / "a/1.jpg").shape} == {(3, 4, 2)}


def test_samples_are_found_at_any_depth_in_a_fixed_order(tmp_path):
    fill(tmp_path / ".data", "b/2", "b/10.png", "b/0/deep.png", "a/z.png")
    found = names((path for path, _ in ImageFolder(tmp_path / ".data").samples), tmp_path / ".data")
    assert found == ["a/z.png", "b/10.png", "b/2", "b/0/deep.png"]


def test_classes_are_the_same_however_a_system_spells_accents(tmp_path):
    fill(tmp_path, "e\u0301te\u0301/1.png", "fall/1.png")
    assert ImageFolder(tmp_path).classes == ["fall", "\xe9t\xe9"]


def test_links_are_followed_but_not_in_circles(tmp_path):
    fill(tmp_path, "elsewhere/1.png", "root/a/1.png")
    root = tmp_path / "root"
    for link, target in {"b": "elsewhere", "a/up": "root", "a/gone.png": "nothing"}.items():
        (root / link).symlink_to(tmp_path / target)
    with pytest.warns(UserWarning, match=r"gone\.png is a broken link"):
        photos = ImageFolder(root)
    assert names((path for path, _ in photos.samples), root) == ["a/1.png", "b/1.png"]


def test_a_warning_names_ten_files_and_skipped_has_them_all(tmp_path):
    fill(tmp_path, "a/1.png", *(f"{number}.png" for number in range(12)))
    with pytest.warns(UserWarning, match=r"(?s)skipped 12 files.*no class's folder.*and 2 more"):
        assert len(ImageFolder(tmp_path).skipped) == 12


def test_a_class_with_no_image_is_an_error_unless_allowed(tmp_path):
    fill(tmp_path, "a/Thumbs.db", "b/1.png")
    with pytest.raises(FileNotFoundError, match=r"found no image in .*a$"):
        ImageFolder(tmp_path)
    assert ImageFolder(tmp_path, allow_empty=True).targets == [1]


@pytest.mark.parametrize(
    ("cls", "within", "message"),
    [
        (ImageFolder, "", "should hold one folder for each class"),
        (ImageFolder, "typo", "found no folder .*typo"),
        (UnlabeledImages, "", "found no image in"),
    ],
)
def test_an_empty_or_missing_folder_is_an_error(tmp_path, cls, within, message):
    with pytest.raises(FileNotFoundError, match=message):
        cls(tmp_path / within)


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # of forking while threads run
def test_a_loader_batches_transformed_items(tmp_path, workers):
    fill(tmp_path, "a/1.png", "b/1.png", "b/2.png")
    photos = ImageFolder(tmp_path, transforms.Preprocessing(8, 8), target_transform=float)
    [(images, labels)] = DataLoader(photos, 3, num_workers=workers)
    assert (images.dtype, images.shape, labels.tolist()) == (tt.float32, (3, 3, 8, 8), [0, 1, 1])
    assert labels.is_floating_point()


def test_a_subclass_chooses_its_classes_and_files(tmp_path):
    class Chosen(ImageFolder):
        def find_classes(self, directory):
            return ["dog", "cat"], {"dog": 0, "cat": 1}

        def make_dataset(self, directory, class_to_idx, **_):
            return super().make_dataset(directory, class_to_idx, (".png",), lambda p: "_x" not in p)

    fill(tmp_path, "cat/1.png", "cat/2_x.png", "dog/3.PNG", "dog/4.jpg", "fox/5.png")
    found = [(path.name, index) for path, index in Chosen(tmp_path).samples]
    assert found == [("1.png", 1), ("3.PNG", 0)]
