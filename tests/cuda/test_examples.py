"""Every example runs on a GPU, at the smallest size that it takes."""

import sys
from importlib import util
from pathlib import Path

import numpy as np
import pytest

import typedtensor as tt
from tests.support.idx import write_mnist

EXAMPLES = Path(__file__).parents[2] / "examples"

RUNS = {
    "gradient_descent": ["--steps 60"],
    "lenet": ["--data mnist --epochs 1"],
    "export": ["--data mnist --epochs 1"],
    "data_parallel": ["--data mnist --epochs 1"],
    "sequence": ["--steps 1"],
    "gpt": [
        "train text.txt --steps 2 --batch-size 2 --context 8 --width 8 --heads 2 --layers 1",
        "generate --model gpt.safetensors --prompt one --tokens 10",
    ],
    "llama": [
        "train answers.jsonl --model . --steps 1",
        "generate sky --model . --adapter adapter.safetensors --tokens 2",
    ],
    "dcgan": ["--dataset-dir photos --width 2 --batch-size 4 --epochs 1"],
    "image_classifier": [
        "train --dataset-dir photos --base-model resnet18 --no-pretrained --image-size 64 "
        "--batch-size 4 --epochs 1",
        "predict --image-path photos/cats/0.png",
    ],
}


@pytest.fixture
def folder_of_inputs(tmp_path, monkeypatch):
    from PIL import Image

    monkeypatch.chdir(tmp_path)
    write_mnist(tmp_path / "mnist")
    Path("text.txt").write_text("one two three four\n" * 20)
    for name in ("cats", "dogs"):
        Path("photos", name).mkdir(parents=True)
        for number, pixels in enumerate(np.random.default_rng(0).integers(0, 256, (3, 9, 9, 3))):
            Image.fromarray(pixels.astype(np.uint8)).save(f"photos/{name}/{number}.png")


@pytest.mark.usefixtures("folder_of_inputs")
@pytest.mark.parametrize("name", RUNS)
def test_example(name, gpu, monkeypatch, capsys):
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setattr("typedtensor.distributed._job._group", None)  # to leave no job joined
    spec = util.spec_from_file_location(name, EXAMPLES / f"{name}.py")
    example = util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, name, example)
    spec.loader.exec_module(example)
    if name == "sequence":  # which has no option for the length of its waves
        example.PERIOD, example.GIVEN, example.FUTURE = 2, 4, 2
    if name == "llama":  # whose tokenizer needs a package that the others do not
        from tests.support import tiny_llama

        tiny_llama.write_model(Path())
        tiny_llama.write_examples(Path("answers.jsonl"))
    for arguments in RUNS[name]:
        monkeypatch.setattr(sys, "argv", [f"{name}.py", *arguments.split(), "--device", gpu])
        example.main()
        printed = capsys.readouterr().out
        assert printed
        assert "nan" not in printed.split()
    assert tt.cuda.is_initialized()


def test_every_example_with_a_device_is_run():
    assert set(RUNS) == {
        path.stem for path in EXAMPLES.glob("*.py") if '"--device"' in path.read_text("utf-8")
    }
