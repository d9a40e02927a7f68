"""Mistakes in ordinary code, each beside its correction, and correct code that looks like them."""

import sys

import pytest

from tests.analysis.support import PRELUDE, cases, report_on

MISTAKES, UNCALLED, CORRECT = map(cases, ("mistakes.txt", "uncalled.txt", "correct.txt"))


def each_of(listed):
    return pytest.mark.parametrize("case", listed, ids=[each.title for each in listed])


def messages(folder, source, **others):
    findings = report_on(folder, source, **others).findings
    return [each.message(lambda path: path.name) for each in findings]


@pytest.fixture
def run(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["main.py"])
    return lambda source: exec(compile(source, "main.py", "exec"), {"__name__": "__main__"})


@each_of(MISTAKES)
def test_a_mistake_that_raises_is_found_once(case, tmp_path, run):
    with pytest.raises(
        (RuntimeError, AssertionError, ValueError, IndexError, TypeError, AttributeError)
    ):
        run(case.form(right=False))
    assert len(found := messages(tmp_path, case.form(right=False))) == 1, found
    run(case.form(right=True))
    assert messages(tmp_path, case.form(right=True)) == []


@each_of(UNCALLED)
def test_a_mistake_in_code_that_nothing_calls_is_found_once(case, tmp_path):
    [finding] = report_on(tmp_path, case.form(right=False)).findings
    assert finding.kind == case.title.partition(":")[0]
    assert messages(tmp_path, case.form(right=True)) == []


@each_of(CORRECT)
def test_correct_code_draws_nothing(case, tmp_path, run):
    run(case.form(right=True))
    assert messages(tmp_path, case.form(right=True)) == []


MLP = """\
from typedtensor import Tensor, nn
class MLP(nn.Module):
    def __init__(self, features: int, hidden: int) -> None:
        super().__init__()
        self.a = nn.Linear(features, hidden)
        self.b = nn.Linear({}, 10)
    def forward(self, x: Tensor) -> Tensor:
        return self.b(self.a(x).relu())
"""
CALL = "import typedtensor as tt\nmodel = MLP(784, 128)\nmodel(tt.randn(4, {}))\n"


def test_a_wrong_input_does_not_hide_a_wrong_layer(tmp_path):
    first, second = messages(tmp_path, MLP.format("features") + CALL.format(100))
    assert "input (4, 100)" in first
    assert "needs in_features=128" in second


def test_a_finding_names_the_op_and_the_call(tmp_path):
    main = "from model import MLP\n" + CALL.format(100)
    assert messages(tmp_path, main, model=MLP.format("hidden")) == [
        "Linear has in_features=784, but input (4, 100) needs in_features=100 (raised at "
        "model.py:8, called at main.py:4, layer built at model.py:5, model built at main.py:3)"
    ]


def test_a_mistake_that_another_file_reports_is_not_repeated_unless_it_is_ignored(tmp_path):
    main, model = "from model import MLP\n" + CALL.format(784), MLP.format("2 * hidden")
    assert messages(tmp_path, main, model=model) == []
    assert len(messages(tmp_path, model)) == 1
    assert len(messages(tmp_path, main, model=model.rstrip() + "  # type: ignore\n")) == 1


def test_each_wrong_input_is_a_mistake_and_a_wrong_model_is_one(tmp_path):
    again = "model(tt.randn(2, {}))\n"
    assert len(messages(tmp_path, MLP.format("hidden") + CALL.format(1) + again.format(2))) == 2
    assert len(messages(tmp_path, MLP.format(7) + CALL.format(784) + again.format(784))) == 1


@pytest.mark.parametrize("call", ["zoo.small()", "zoo.create('small')"])
def test_a_model_is_found_through_a_registry(tmp_path, call):
    (tmp_path / "zoo").mkdir()
    files = {
        "__init__": "from ._registry import create\nfrom .dense import *\n",
        "_registry": "_all = {}\ndef register(f):\n    _all[f.__name__] = f\n    return f\n"
        "def create(name):\n    return _all[name]()\n",
        "dense": "from typedtensor import nn\nfrom ._registry import register\n"
        "@register\ndef small():\n    return nn.Linear(3, 2)\n",
    }
    for name, text in files.items():
        (tmp_path / "zoo" / f"{name}.py").write_text(text)
    [message] = messages(tmp_path, f"{PRELUDE}import zoo\n{call}(tt.randn(4))\n")
    assert message.startswith("Linear has in_features=3")


@pytest.mark.parametrize("start", [b"\xef\xbb\xbf", b"# coding: latin-1\r\n# caf\xe9\r\n"])
def test_a_file_is_read_as_python_reads_it(tmp_path, start):
    (tmp_path / "model.py").write_bytes(start + MLP.format("hidden").replace("\n", "\r\n").encode())
    assert len(messages(tmp_path, "from model import MLP\n" + CALL.format(100))) == 1


@pytest.mark.parametrize(
    ("dataset", "features"),
    [
        ("MNIST('data', transform=ToFloat())", 784),
        ("ImageFolder('data', Compose([Resize(8), CenterCrop(4), ToFloat()]))", 48),
    ],
)
def test_images_are_followed_from_their_files_into_a_parallel_model(tmp_path, dataset, features):
    script = f"""{PRELUDE}
from typedtensor.distributed import DistributedDataParallel, DistributedSampler
from typedtensor.vision.datasets import MNIST, ImageFolder
from typedtensor.vision.transforms import CenterCrop, Compose, Resize, ToFloat
data, model = {dataset}, DistributedDataParallel(nn.Linear(FEATURES, 10))
for images, labels in DataLoader(data, 16, sampler=DistributedSampler(data)):
    F.cross_entropy(model(images.flatten(1)), labels)
"""
    assert messages(tmp_path, script.replace("FEATURES", str(features))) == []
    [message] = messages(tmp_path, script.replace("FEATURES", "100"))
    assert f"input (16, {features})" in message


def test_arrays_keep_their_columns_when_scikit_learn_splits_them(tmp_path):
    script = f"""{PRELUDE}from sklearn.model_selection import train_test_split
train, test = train_test_split(np.zeros((100, 5), np.float32), test_size=0.2)
nn.Linear(4, 1)(tt.from_numpy(test))
"""
    [message] = messages(tmp_path, script)
    assert "needs in_features=5" in message


def test_settings_are_followed_through_an_easydict(tmp_path):
    script = f"""{PRELUDE}from easydict import EasyDict
config = EasyDict({{"model": {{"width": 3}}}})
config.model.width += 1
nn.Linear(config["model"].width, 1)(tt.zeros(WIDTH))
"""
    assert messages(tmp_path, script.replace("WIDTH", "4")) == []
    assert len(messages(tmp_path, script.replace("WIDTH", "3"))) == 1
