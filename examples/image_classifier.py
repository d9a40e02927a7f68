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

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from tqdm import tqdm

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import Float32, Int64, Shape, Tensor, vision
from typedtensor.data import DataLoader, Subset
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

Classifier: TypeAlias = models.ResNet[Float32, int]
Image: TypeAlias = Tensor[Float32, Shape[L[3], int, int]]
Images: TypeAlias = Tensor[Float32, Shape[int, L[3], int, int]]
Photos: TypeAlias = vision.datasets.ImageFolder[Image]
Batches: TypeAlias = DataLoader[tuple[Images, Tensor[Int64, Shape[int]]]]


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


def one_pass(
    model: Classifier, batches: Batches, title: str, optimizer: tt.optim.Adam | None = None
) -> tuple[float, float]:
    """The mean loss and the accuracy over a loader. Given an optimizer, the model learns."""
    model.train(optimizer is not None)
    device = model.fc.weight.device
    total, correct, seen = 0.0, 0, 0
    for images, labels in tqdm(batches, title, leave=False, unit="step"):
        with tt.set_grad_enabled(model.training):
            logits = model(images.to(device))
            loss = F.cross_entropy(logits, labels.to(device))
        if optimizer is not None:
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        total += loss.item() * len(labels)
        correct += (logits.argmax(dim=1).cpu() == labels).sum().item()
        seen += len(labels)
    if not math.isfinite(total):
        raise ValueError("the loss is no longer finite: lower --learning-rate")
    return total / seen, correct / seen


def plot(history: list[dict[str, float]], path: Path) -> None:
    figure = Figure(figsize=(10, 4), layout="constrained")
    for position, measure in enumerate(("loss", "accuracy"), start=1):
        axes = figure.add_subplot(1, 2, position, title=measure, xlabel="epoch")
        for part in ("training", "held-out"):
            values = [epoch[f"{part} {measure}"] for epoch in history]
            axes.plot(range(1, len(values) + 1), values, marker="o", label=part)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.legend()
    figure.savefig(path)


def train(args: argparse.Namespace, device: tt.device) -> None:
    path = args.checkpoint_dir / CHECKPOINT
    if path.exists() and not args.resume:
        raise ValueError(f"{path} exists: pass --resume, or another --checkpoint-dir")
    if args.checkpoint_dir.resolve().is_relative_to(args.dataset_dir.resolve()):
        raise ValueError("--checkpoint-dir must be outside --dataset-dir, or it would be learned")
    photos = read_folder(args.dataset_dir)
    training, held_out = split(photos, args.take, args.seed)
    args.checkpoint_dir.mkdir(parents=True, exist_ok=True)

    pretrained = not args.no_pretrained and not args.resume
    model = MODELS[args.base_model](pretrained=pretrained, num_classes=len(photos.classes))
    usual = model.preprocessing
    resize_size = usual.resize_size * args.image_size // usual.crop_size
    preprocessing = dataclasses.replace(usual, crop_size=args.image_size, resize_size=resize_size)
    optimizer = tt.optim.Adam(model.to(device).parameters())

    names = [file.relative_to(photos.root).as_posix() for file, _ in photos.samples]
    files = hashlib.sha256(ascii(names).encode()).hexdigest()
    inputs = {"files": files, "classes": photos.classes, "steps": dataclasses.asdict(preprocessing)}
    history: list[dict[str, float]] = []
    if args.resume:
        saved = tt.load(path, map_location="cpu")["inputs"]
        if saved["files"] != files:
            raise ValueError(f"{args.dataset_dir} does not have the images that the run began with")
        tt.load_training(path, model, optimizer, history=history, strict=False)
        inputs, preprocessing = saved, Preprocessing(**saved["steps"])
        ahead = "going on" if len(history) < args.epochs else "raise --epochs to go on"
        print(f"epoch {len(history)} of {args.epochs} is done; {ahead}")
    photos.transform, optimizer.lr = preprocessing, args.learning_rate
    options = {name: vars(args)[name] for name in (*FIXED, "batch_size", "epochs", "learning_rate")}

    size, workers = args.batch_size, args.workers
    lessons = DataLoader(Subset(photos, training), size, shuffle=True, num_workers=workers)
    exam = DataLoader(Subset(photos, held_out), size, num_workers=workers)
    for epoch in range(len(history) + 1, args.epochs + 1):
        title = f"epoch {epoch}/{args.epochs}"
        scores = (*one_pass(model, lessons, title, optimizer), *one_pass(model, exam, "held out"))
        measures = ("training loss", "training accuracy", "held-out loss", "held-out accuracy")
        history.append(dict(zip(measures, scores, strict=True)))
        tt.save_training(
            path, model, optimizer, step=epoch, options=options, inputs=inputs, history=history
        )
        plot(history, args.checkpoint_dir / "curves.png")
        report = "{}: loss {:.3f}, accuracy {:.1%}; held out: loss {:.3f}, accuracy {:.1%}"
        print(report.format(title, *scores), flush=True)
    print(f"{CHECKPOINT} and curves.png are in {args.checkpoint_dir}")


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
    except KeyboardInterrupt:
        sys.exit("interrupted; `train --resume` goes on from the last whole epoch")


if __name__ == "__main__":
    main()
