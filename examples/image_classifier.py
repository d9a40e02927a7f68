"""Fine-tune a ResNet on a folder with one folder for each class, and classify images with it."""

import argparse
import dataclasses
import hashlib
import io
import math
import sys
import warnings
from collections import Counter
from pathlib import Path
from typing import Literal as L
from typing import TypeAlias

from tqdm import tqdm

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import Float32, Int64, Shape, Tensor, vision
from typedtensor.data import DataLoader, Subset
from typedtensor.train import Callback, DivergenceError, Loss, Metrics, Trainer
from typedtensor.vision import models
from typedtensor.vision.transforms import Preprocessing

MODELS = {
    "resnet18": models.resnet18,
    "resnet34": models.resnet34,
    "resnet50": models.resnet50,
    "resnet101": models.resnet101,
    "resnet152": models.resnet152,
}
CHECKPOINT = "checkpoint.safetensors"
# The options that decide the model and the split, which a resumed run cannot change.
FIXED = ("base_model", "no_pretrained", "image_size", "take", "seed")
MEASURES = ("loss", "accuracy", "val_loss", "val_accuracy")

Classifier: TypeAlias = models.ResNet[Float32, int]
Image: TypeAlias = Tensor[Float32, Shape[L[3], int, int]]
Images: TypeAlias = Tensor[Float32, Shape[int, L[3], int, int]]
Photos: TypeAlias = vision.datasets.ImageFolder[Image]
Batch: TypeAlias = tuple[Images, Tensor[Int64, Shape[int]]]


def read_folder(folder: Path) -> Photos:
    with warnings.catch_warnings(action="ignore"):  # its warning names only the first few files
        photos = vision.datasets.ImageFolder(folder, Preprocessing(), progress=True)
    print(f"found {len(photos):,} images, skipped {len(photos.skipped):,} files")
    for path, reason in photos.skipped.items():
        print(f"  {path} {reason}")
    if len(photos.classes) < 2:
        raise ValueError(
            f"{folder} has only the class {photos.classes[0]!r}, and needs two or more"
        )
    # A class may be called "train" too, but then it has images of its own.
    parts = folder / "train"
    if parts.is_dir() and all(path.parent != parts for path, _ in photos.samples):
        raise ValueError(f"{folder} is already split: pass --dataset-dir {parts}")
    return photos


def split(photos: Photos, take: int | None, seed: int) -> tuple[list[int], list[int]]:
    """The indices to train on, and a tenth to hold out."""
    order = tt.randperm(len(photos), generator=tt.Generator().manual_seed(seed))
    taken = [int(index) for index in order[:take]]
    count = max(1, round(len(taken) / 10))
    training, held_out = taken[count:], taken[:count]
    trained = Counter(photos.targets[index] for index in training)
    held = Counter(photos.targets[index] for index in held_out)
    for label, name in enumerate(photos.classes):
        print(f"{name}: {trained[label]:,} to train on, {held[label]:,} held out")
    if len(trained) < 2:
        raise ValueError("too few images: those to train on must be of two or more classes")
    return training, held_out


def step(model: Classifier, batch: Batch) -> tuple[Loss, Metrics]:
    images, labels = batch
    logits = model(images)
    return F.cross_entropy(logits, labels), {"accuracy": logits.argmax(dim=1) == labels}


class Reporter(Callback):
    """Prints each epoch's scores, and keeps the saved `options` those of the command line."""

    def __init__(self, args: argparse.Namespace, steps_per_epoch: int) -> None:
        self.args, self.steps_per_epoch = args, steps_per_epoch
        self.options: dict[str, object] = {}

    def on_start(self, trainer: Trainer) -> None:
        names = (*FIXED, "batch_size", "epochs", "learning_rate")
        self.options.update({name: vars(self.args)[name] for name in names})
        state, epochs = trainer.state, self.args.epochs
        # A checkpoint that no trainer wrote has only the four scores of each epoch.
        for epoch, row in enumerate(state.history, start=1):
            if "step" not in row:
                state.epoch, state.step = epoch, epoch * self.steps_per_epoch
                scores = dict(zip(MEASURES, row.values(), strict=True))
                state.history[epoch - 1] = {"step": state.step, "epoch": epoch, **scores}
        if self.args.resume:
            ahead = "going on" if state.epoch < epochs else "raise --epochs to go on"
            print(f"epoch {state.epoch} of {epochs} is done; {ahead}")

    def on_log(self, trainer: Trainer, row: dict[str, float]) -> None:
        report = "epoch {}/{}: loss {:.3f}, accuracy {:.1%}; held out: loss {:.3f}, accuracy {:.1%}"
        tqdm.write(report.format(row["epoch"], self.args.epochs, *(row[name] for name in MEASURES)))
        sys.stdout.flush()


def train(args: argparse.Namespace, device: tt.device) -> None:
    path = args.checkpoint_dir / CHECKPOINT
    if path.exists() and not args.resume:
        raise ValueError(f"{path} exists: pass --resume, or another --checkpoint-dir")
    if args.checkpoint_dir.resolve().is_relative_to(args.dataset_dir.resolve()):
        raise ValueError("--checkpoint-dir must be outside --dataset-dir, or it would be learned")
    photos = read_folder(args.dataset_dir)
    training, held_out = split(photos, args.take, args.seed)

    pretrained = not args.no_pretrained and not args.resume
    model = MODELS[args.base_model](pretrained=pretrained, num_classes=len(photos.classes))
    usual = model.preprocessing
    resize_size = usual.resize_size * args.image_size // usual.crop_size
    preprocessing = dataclasses.replace(usual, crop_size=args.image_size, resize_size=resize_size)

    names = [file.relative_to(photos.root).as_posix() for file, _ in photos.samples]
    files = hashlib.sha256(ascii(names).encode()).hexdigest()
    inputs = {"files": files, "classes": photos.classes, "steps": dataclasses.asdict(preprocessing)}
    if args.resume:
        saved = tt.load(path, map_location="cpu")["inputs"]
        if saved["files"] != files:
            raise ValueError(f"{args.dataset_dir} does not have the images that the run began with")
        inputs, preprocessing = saved, Preprocessing(**saved["steps"])
    photos.transform = preprocessing

    size, workers = args.batch_size, args.workers
    lessons = DataLoader(Subset(photos, training), size, shuffle=True, num_workers=workers)
    exam = DataLoader(Subset(photos, held_out), size, num_workers=workers)
    reporter = Reporter(args, len(lessons))
    trainer = Trainer(
        model,
        tt.optim.Adam(model.parameters()),
        step,
        device=device,
        schedule=tt.optim.Constant(args.learning_rate),
        callbacks=[reporter],
        folder=args.checkpoint_dir,
        if_exists="resume" if args.resume else "fail",
        parts={"options": reporter.options, "inputs": inputs},
        plot=True,
    )
    trainer.fit(lessons, exam, epochs=args.epochs)
    print(f"{CHECKPOINT}, log.csv and curves.png are in {args.checkpoint_dir}")


def checkpoint_in(folder: Path) -> Path:
    path = folder / CHECKPOINT
    if not path.is_file():
        raise ValueError(f"found no {CHECKPOINT} in {folder}: give a folder that `train` wrote")
    saved = tt.load(path, map_location="cpu")
    if not isinstance(saved, dict) or not saved.keys() >= {"model", "options", "inputs"}:
        raise ValueError(f"{path} was not written by `train`")
    return path


def predict(args: argparse.Namespace, device: tt.device) -> None:
    pixels = vision.read_image(args.image_path)
    saved = tt.load(checkpoint_in(args.model_dir), map_location="cpu")
    classes = saved["inputs"]["classes"]
    model: Classifier = MODELS[saved["options"]["base_model"]](num_classes=len(classes))
    model.load_state_dict(saved["model"])
    image = Preprocessing(**saved["inputs"]["steps"])(pixels)
    with tt.no_grad():
        logits = model.to(device).eval()(image.unsqueeze(0).to(device))
    confidence, label = logits[0].softmax(dim=0).max(dim=0)
    print(f"{classes[label.item()]} ({confidence.item():.1%})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="{train,predict}")
    with_defaults = argparse.ArgumentDefaultsHelpFormatter

    training = commands.add_parser("train", help="learn a folder", formatter_class=with_defaults)
    training.set_defaults(run=train)
    add = training.add_argument
    add("--dataset-dir", type=Path, required=True, help="has one folder of images for each class")
    add("--base-model", type=str.lower, choices=MODELS, default="resnet34", help="in any case")
    add("--no-pretrained", action="store_true", help="start from random weights")
    add("--checkpoint-dir", type=Path, default="checkpoints", help="for the model and the plot")
    add("--resume", action="store_true", help="go on from the checkpoint, with its options")
    add("--take", type=int, metavar="N", help="use only N images, picked at random")
    add("--image-size", type=int, default=224, help="pixels a side; fewer is faster")
    add("--batch-size", type=int, default=32, help="images in a step")
    add("--epochs", type=int, default=5, help="passes over the images, earlier runs' included")
    add("--learning-rate", type=float, default=1e-3, help="Adam's")
    add("--workers", type=int, default=0, help="processes that load images")

    asking = commands.add_parser("predict", help="classify a file", formatter_class=with_defaults)
    asking.set_defaults(run=predict)
    asking.add_argument("--image-path", type=Path, required=True, help="the image")
    asking.add_argument("--model-dir", type=Path, default="checkpoints", help="written by train")

    for command in (training, asking):
        command.add_argument("--seed", type=int, default=0, help="for all that is random")
        command.add_argument("--device", default="cpu", help="cpu or cuda")
    args = parser.parse_args()
    if isinstance(sys.stdout, io.TextIOWrapper):  # whose encoding may lack some names' letters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        if args.run is train and args.resume:
            began = tt.load(checkpoint_in(args.checkpoint_dir), map_location="cpu")["options"]
            training.set_defaults(**began)
            args = parser.parse_args()
            for name in (name for name in FIXED if vars(args)[name] != began[name]):
                training.error(f"--resume cannot change --{name.replace('_', '-')}: {began[name]}")
        if args.run is train:
            if min(args.batch_size, args.epochs, 1 if args.take is None else args.take) < 1:
                training.error("--batch-size, --epochs and --take must be at least 1")
            if args.image_size < 64 or not 0 < args.learning_rate < math.inf:
                training.error("--image-size must be at least 64, and --learning-rate above 0")
        tt.manual_seed(args.seed)
        args.run(args, tt.empty(0).to(args.device).device)  # a missing GPU shows at once
    except (OSError, ValueError, tt.DeviceError) as error:
        sys.exit(f"error: {error}")
    except DivergenceError as error:
        sys.exit(f"error: {error}: lower --learning-rate")
    except KeyboardInterrupt:
        sys.exit("interrupted; `train --resume` goes on from the last checkpoint")


if __name__ == "__main__":
    main()
