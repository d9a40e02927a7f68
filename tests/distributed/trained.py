"""The trainer's checks that need several ranks. Each rank runs this, with a folder as argument."""

import signal
import sys
from pathlib import Path

import pytest

import typedtensor as tt
import typedtensor.distributed as dist
from tests.train.runs import (
    At,
    files_in,
    full_trainer,
    loaders,
    points,
    smooth_model,
    step,
    trainer_of,
    weights,
)
from typedtensor import train
from typedtensor.data import DataLoader, WeightedRandomSampler
from typedtensor.testing import assert_close

KINDS = [
    lambda: DataLoader(points(21), 5, shuffle=True),
    lambda: DataLoader([*points(23)], 5, sampler=WeightedRandomSampler([1] * 23, 23)),
    lambda: list(DataLoader(points(21), 5)),
    lambda: (batch for _ in range(2) for batch in DataLoader(points(21), 5, shuffle=True)),
]


def is_alike(value):
    first, *others = trainer_of()._job.gathered("comparing", value)
    return all(each == first for each in others)


def the_ranks_train_as_one_process_would():
    for make in KINDS:
        results = []
        for is_shared in (True, False):
            trainer = trainer_of(accumulate=2, distributed=is_shared)
            history = trainer.fit(make(), DataLoader(points(11), 5), steps=5)
            results.append((trainer.model.state_dict(), history, tt.rand(1)))
        assert_close(*results, rtol=1e-5, atol=1e-6)


def each_has_its_own_samples_and_noise_and_the_first_ranks_weights():
    seen = []

    def watching(model, batch):
        seen.append((batch[0].tolist(), tt.rand(1).item()))
        return step(model, batch)

    trainer = trainer_of(smooth_model(dist.get_rank()), watching)
    tt.manual_seed(0)
    trainer.fit(loaders()[0], steps=1)
    [(samples, noise)] = seen
    assert len(samples) == 2
    assert not is_alike(samples)
    assert not is_alike(noise)
    assert is_alike((tt.rand(1).item(), weights(trainer.model)))


def a_distributed_sampler_counts_each_sample_once():
    data = points(7)
    loader = DataLoader(data, 3, sampler=dist.DistributedSampler(data))
    for model in (smooth_model(), dist.DistributedDataParallel(smooth_model())):
        expected = train.evaluate(model, step, [data.tensors])
        assert trainer_of(model).evaluate(loader) == pytest.approx(expected)


def ctrl_c_on_one_rank_saves_all(folder):
    def run(name, *callbacks):
        trainer = full_trainer(folder / name, *callbacks)
        trainer.fit(*loaders(), epochs=2)
        trainer.load_best()
        assert is_alike(weights(trainer.model))
        return files_in(folder / name)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    press = At("on_step", 4, lambda trainer: trainer.is_main or signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        run("cut", press)
    assert tt.load(folder / "cut/checkpoint.safetensors")["step"] == 4
    assert run("cut") == run("whole")
    with pytest.raises(FileExistsError, match="is from another run"):
        trainer_of(folder=folder / "cut").fit(*loaders(), epochs=1)


def one_ranks_trouble_stops_all():
    factor = 1e40 if dist.get_rank() else 1
    with pytest.raises(train.DivergenceError, match="the loss is inf at step 1"):
        trainer_of(step=lambda *pair: step(*pair)[0] * factor).fit(*loaders(), epochs=1)
    uneven = list(DataLoader(points(8 + 4 * dist.get_rank()), 4))
    with pytest.raises(RuntimeError, match="unlike numbers of batches"):
        trainer_of(dist.DistributedDataParallel(smooth_model())).fit(uneven, epochs=1)


if __name__ == "__main__":
    the_ranks_train_as_one_process_would()
    each_has_its_own_samples_and_noise_and_the_first_ranks_weights()
    a_distributed_sampler_counts_each_sample_once()
    ctrl_c_on_one_rank_saves_all(Path(sys.argv[1]))
    one_ranks_trouble_stops_all()
    print(f"rank {dist.get_rank()} passed")
