import re
import shutil
from pathlib import Path

import pytest
from PIL import Image

import typedtensor as tt
from tests.vision.dirty import BROKEN, FORMS, write_garments
from typedtensor.vision import read_image

TRAIN = "image_classifier.py train --dataset-dir photos --base-model ResNet18 --image-size 64"
QUICK = f"{TRAIN} --no-pretrained --batch-size 4"
RESUME = "image_classifier.py train --dataset-dir photos --resume"
PREDICT = "image_classifier.py predict --image-path"


@pytest.fixture
def photos(tmp_path):
    """Ten images, so that a batch of four leaves a last one of a single image."""
    return write_garments(tmp_path / "photos", ["Bag", "Trouser"], 5)


def test_fine_tuning_among_dirty_files_passes_95_percent(example, tmp_path, device):
    write_garments(tmp_path / "photos", ["Bag", "Trouser"], 200)
    output = example(f"{TRAIN} --epochs 2 --device", device)
    assert "found 400 images, skipped 6 files" in output
    assert all(str(Path("photos", "Bag", name)) in output for name in BROKEN)
    counts = re.findall(r"(\w+): (\d+) to train on, (\d+) held out", output)
    names, trained, held = zip(*counts, strict=True)
    assert (names, sum(map(int, trained)), sum(map(int, held))) == (("Bag", "Trouser"), 360, 40)
    assert float(re.search(r"epoch 2/2.*held out.*accuracy (.*)%", output)[1]) > 95
    assert read_image("checkpoints/curves.png").shape == (3, 400, 1000)

    # One picture, saved plain and saved sideways with an orientation.
    for name in names:
        with Image.open(f"photos/{name}/plain 0.png") as picture:
            Path("new.jpg").write_bytes(FORMS["IMG_{}.JPG"](picture))
        for path in (f"photos/{name}/plain 0.png", "new.jpg"):
            answer = example(PREDICT, path, "--device", device)
            assert float(re.fullmatch(rf"{name} \((.*)%\)\n", answer)[1]) > 90


def test_an_interrupted_run_resumes_to_the_same_bits(example, refusal, interrupt, photos):
    example(f"{QUICK} --epochs 2 --checkpoint-dir whole")
    interrupt(4, tt.optim.Adam)
    assert "interrupted; `train --resume`" in refusal(f"{QUICK} --epochs 2")
    assert "exists: pass --resume" in refusal(QUICK)
    assert "cannot change --base-model" in refusal(f"{RESUME} --base-model resnet50")

    output = example(RESUME)
    assert re.findall(r"epoch \d/2", output) == ["epoch 2/2"]
    whole, resumed = (tt.load(f"{run}/checkpoint.safetensors") for run in ("whole", "checkpoints"))
    assert whole["history"] == resumed["history"]
    assert all(tt.equal(value, resumed["model"][key]) for key, value in whole["model"].items())

    assert "raise --epochs to go on" in example(RESUME)
    (photos / "Bag/plain 0.png").unlink()
    assert "does not have the images that the run began with" in refusal(f"{RESUME} --epochs 3")


def test_a_checkpoint_that_no_trainer_wrote_resumes_to_the_same_bits(example, photos):
    example(f"{QUICK} --epochs 2 --checkpoint-dir whole")
    example(f"{QUICK} --epochs 1")
    path = "checkpoints/checkpoint.safetensors"
    saved = tt.load(path)
    for part in ("trainer", "loader"):
        del saved[part], saved["__training__"]["kinds"][part]
    names = ("training loss", "training accuracy", "held-out loss", "held-out accuracy")
    scores = dict(zip(names, list(saved["history"][0].values())[3:], strict=True))
    tt.save(saved | {"step": 1, "history": [scores]}, path)

    assert re.findall(r"epoch \d/2", example(f"{RESUME} --epochs 2")) == ["epoch 2/2"]
    whole, resumed = tt.load("whole/checkpoint.safetensors"), tt.load(path)
    del whole["history"][0]["lr"]
    assert (whole["history"], whole["options"]) == (resumed["history"], resumed["options"])


def test_take_limits_the_images(example, photos):
    output = example(f"{QUICK} --take 8 --epochs 1")
    assert sum(map(int, re.findall(r"(\d+) (?:to train on|held out)", output))) == 8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--dataset-dir typo", "found no folder typo"),
        ("--dataset-dir empty", "should hold one folder for each class"),
        ("--dataset-dir single", "has only the class 'Bag'"),
        ("--dataset-dir split", f"already split: pass --dataset-dir {Path('split', 'train')}"),
        ("--checkpoint-dir photos/out", "must be outside --dataset-dir"),
        ("--take 2", "too few images"),
        ("--resume", "found no checkpoint.safetensors"),
        ("--base-model vgg16", "invalid choice"),
        ("--epochs 0", "must be at least 1"),
        ("--learning-rate 1e30", "lower --learning-rate"),
        ("--device abacus", "abacus"),
    ],
)
def test_training_that_cannot_work_is_explained(refusal, photos, options, message):
    Path("empty").mkdir()
    shutil.copytree(photos / "Bag", "single/Bag")
    for part in ("train", "val"):
        shutil.copytree(photos, f"split/{part}")
    assert message in refusal(f"{QUICK} {options}")
    assert not list(Path().rglob("*.safetensors"))


def test_names_that_the_output_cannot_hold_are_escaped(example, in_ascii, photos):
    (photos / "Bag").rename(photos / "包")
    (photos / "Trouser").rename(photos / "été")
    assert r"\xe9t\xe9: " in in_ascii(f"{QUICK} --epochs 1")
    assert example(PREDICT, photos / "包/plain 0.png").startswith(("包 (", "été ("))


def test_a_class_may_be_called_train(refusal, photos):
    (photos / "Bag").rename(photos / "train")
    assert "too few images" in refusal(f"{QUICK} --take 1")


def test_a_prediction_that_cannot_be_made_is_explained(refusal, photos):
    image = photos / "Bag/plain 0.png"
    assert "half.jpg is damaged" in refusal(PREDICT, photos / "Bag/half.jpg")
    assert "found no checkpoint.safetensors in checkpoints" in refusal(PREDICT, image)
    tt.save({"weight": tt.ones(1)}, "checkpoint.safetensors")
    assert "was not written by `train`" in refusal(PREDICT, image, "--model-dir", ".")
