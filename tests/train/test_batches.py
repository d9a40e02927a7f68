from collections import OrderedDict, UserDict, defaultdict, deque, namedtuple
from dataclasses import dataclass, field
from types import MappingProxyType, SimpleNamespace

import numpy as np
import pytest

import typedtensor as tt
from tests.train.runs import At, KilledError, die, files_in, full_trainer, loaders
from typedtensor.nn.utils.rnn import pack_sequence
from typedtensor.train import count_samples

Pair = namedtuple("Pair", "x name")


@dataclass(frozen=True, slots=True)
class Frozen:
    x: object
    derived: int = field(init=False, default=1)


class Plain:
    def __init__(self, x):
        self.x = x


CONTAINERS = [
    (lambda x: (x, "a", None), lambda batch: batch[0]),
    (lambda x: [1, [x]], lambda batch: batch[1][0]),
    (lambda x: deque([x]), lambda batch: batch[0]),
    (lambda x: Pair(x, "a"), lambda batch: batch.x),
    (lambda x: Frozen({"x": x}), lambda batch: batch.x["x"]),
    (lambda x: SimpleNamespace(x=[x]), lambda batch: batch.x[0]),
    (Plain, lambda batch: batch.x),
    *(
        (lambda x, kind=kind: kind({"x": x, "n": 1}), lambda batch: batch["x"])
        for kind in (dict, OrderedDict, UserDict, MappingProxyType, lambda x: defaultdict(list, x))
    ),
]


@pytest.fixture
def gpu(request):
    if not tt.cuda.is_available():
        request.getfixturevalue("stand_in")
    return "cuda:0"


@pytest.mark.parametrize(("make", "reach"), CONTAINERS)
def test_a_batch_moves_and_keeps_its_type(make, reach, gpu):
    batch = make(x := tt.randn(3, 2))
    moved = tt.to_device(batch, gpu)
    assert type(moved) is type(batch)
    assert (str(reach(moved).device), reach(moved).tolist()) == (gpu, x.tolist())
    assert reach(batch) is x
    assert tt.to_device(batch, "cpu") is batch
    assert count_samples(batch) == 3


def test_a_packed_sequence_moves_in_its_own_way(gpu):
    [packed] = tt.to_device([pack_sequence([tt.ones(3, 2), tt.ones(2, 2)])], gpu)
    assert (packed.data.is_cuda, packed.batch_sizes.is_cuda) == (True, False)
    assert count_samples((packed, tt.ones(2))) == 2


@pytest.mark.parametrize(
    ("batch", "samples"),
    [((np.ones((4, 2)), tt.tensor(1.0), ["a"]), 4), ({"text": ["a", "b"]}, 2), (7, 1), ([], 0)],
)
def test_samples_without_tensors(batch, samples):
    assert count_samples(batch) == samples


def test_a_run_on_a_gpu_resumes_to_the_same_bits(gpu, tmp_path):
    def run(name, *callbacks):
        trainer = full_trainer(tmp_path / name, *callbacks, device=gpu)
        trainer.fit(*loaders(), steps=2, save_every=1)
        trainer.load_best()
        assert all(each.is_cuda for each in trainer.model.parameters())
        return files_in(tmp_path / name)

    with pytest.raises(KilledError):
        run("cut", At("on_step", 2, die))
    assert run("cut") == run("whole")
