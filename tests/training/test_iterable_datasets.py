import io
import os
import random
from itertools import count, islice

import numpy as np
import pytest
import torch

import typedtensor as tt
import typedtensor.utils.data
from tests.support.loading import draws, forking, forks, rows
from typedtensor import data
from typedtensor.data import DataLoader, IterableDataset, get_worker_info


def stream(function, library=data):
    class Stream(library.IterableDataset):
        def __iter__(self):
            return iter(function())

    return Stream()


def loader_of(function, workers, **options):
    return forking(stream(function), workers, **options)


WORKERS = [0, pytest.param(2, marks=forks)]


def test_both_paths_have_the_same_objects():
    assert all(getattr(tt.utils.data, name) is getattr(data, name) for name in data.__all__)
    assert (
        typedtensor.utils.data.distributed.DistributedSampler is tt.distributed.DistributedSampler
    )


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
@pytest.mark.parametrize("workers", [0, pytest.param(3, marks=forks)])
@pytest.mark.parametrize("options", [{"batch_size": 2}, {"batch_size": 3, "drop_last": True}])
def test_uneven_shares_come_in_the_order_of_pytorch(workers, options):
    def batches(library):
        def share():
            worker = info.id if (info := library.get_worker_info()) else 0
            return range(100 * worker, 100 * worker + (7, 1, 12)[worker])

        context = {"multiprocessing_context": "fork"} if workers else {}
        made = library.DataLoader(stream(share, library), num_workers=workers, **context, **options)
        return [batch.tolist() for batch in made]

    assert batches(data) == batches(torch.utils.data)


@pytest.mark.parametrize("workers", WORKERS)
@pytest.mark.parametrize("done", [0, 3])
def test_an_endless_random_stream_resumes_exactly(workers, done):
    old, new = (loader_of(lambda: map(draws, count()), workers, batch_size=2) for _ in range(2))
    loop, file = iter(old), io.BytesIO()
    earlier = rows(islice(loop, done))
    tt.save(old.state_dict(), file)
    new.load_state_dict(tt.load(io.BytesIO(file.getvalue())))
    later = rows(islice(loop, 4))
    assert rows(islice(new, 4)) == later
    numbers = [number for row in earlier + later for number in row[1:]]
    assert len(set(numbers)) == len(numbers)


def test_a_place_is_refused_with_other_workers():
    loader = loader_of(count, 0)
    next(iter(loader))
    with pytest.raises(ValueError, match="mid-epoch"):
        loader_of(count, 1).load_state_dict(loader.state_dict())


@pytest.mark.parametrize("workers", [0, pytest.param(1, marks=forks)])
def test_a_seed_that_the_dataset_sets_holds_across_batches_and_spares_the_program(workers):
    def seeding():
        random.seed(1)
        return (random.random() for _ in range(4))

    expected, before = random.Random(1), random.getstate()
    assert [x.item() for x in loader_of(seeding, workers)] == [expected.random() for _ in range(4)]
    assert random.getstate() == before


@forks
def test_persistent_workers_start_each_loop_afresh():
    loader = loader_of(lambda: [(os.getpid(), i) for i in range(3)], 2, persistent_workers=True)
    abandoned = iter(loader)
    next(abandoned)
    first, second = rows(loader), rows(loader)
    assert first == second
    assert ([i for _, i in first], loader.epoch) == ([0, 0, 1, 1, 2, 2], 2)
    with pytest.raises(RuntimeError, match="one loop at a time"):
        list(abandoned)


@pytest.mark.parametrize("workers", [0, pytest.param(1, marks=forks)])
def test_a_loop_goes_on_after_an_error(workers):
    loop = iter(loader_of(lambda: map(lambda x: 6 // x, [1, 0, 2]), workers))  # noqa: C417
    assert next(loop).item() == 6
    with pytest.raises(ZeroDivisionError, match="while reading from Stream"):
        next(loop)
    assert [x.item() for x in loop] == [3]


@forks
def test_a_workers_death_does_not_pass_for_the_end():
    loader = loader_of(lambda: os._exit(3) if get_worker_info().id else range(2), 2)
    loop = iter(loader)
    with pytest.raises(RuntimeError, match="exited with code 3"):
        list(loop)
    with pytest.raises(RuntimeError, match="lost its place"):
        next(loop)
    assert loader.epoch == 0


@pytest.mark.parametrize("wrap", [list, lambda samples: stream(lambda: samples)])
def test_no_batch_size_hands_out_samples(wrap):
    (sample,) = DataLoader(wrap([{"x": (np.ones(2), 3), "name": "a"}]), batch_size=None)
    assert (sample["x"][0].shape, sample["x"][1], sample["name"]) == ((2,), 3, "a")
    assert isinstance(sample["x"][0], tt.Tensor)
    assert list(DataLoader(wrap([1, 2]), None, collate_fn=str)) == ["1", "2"]


def test_chains_and_lengths():
    class Sized(IterableDataset):
        def __iter__(self):
            return iter(range(3))

        def __len__(self):
            return 3

    both = Sized() + Sized()
    assert isinstance(both, data.Dataset)
    assert (list(both), len(DataLoader(both, 4))) == ([0, 1, 2] * 2, 2)
    assert list(both + stream(lambda: "a"))[-2:] == [2, "a"]


def test_stacks():
    assert list(data.StackDataset("ab", [1, 2])) == [("a", 1), ("b", 2)]
    assert data.StackDataset(x="ab", y=[1, 2])[1] == {"x": "b", "y": 2}


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: DataLoader(stream(count), shuffle=True), ValueError, "decides the order"),
        (lambda: len(DataLoader(stream(count))), TypeError, "Stream has no __len__"),
        (lambda: DataLoader([1], None, drop_last=True), ValueError, "makes no batches"),
        (lambda: data.ChainDataset([[1]]), TypeError, "ConcatDataset joins"),
        (lambda: data.ConcatDataset([stream(count)]), TypeError, "ChainDataset joins"),
        (lambda: data.StackDataset("ab", "c"), ValueError, r"one length, got \[2, 1\]"),
        (lambda: data.StackDataset("a", b="c"), ValueError, "all with names"),
    ],
)
def test_bad_arguments(build, error, message):
    with pytest.raises(error, match=message):
        build()
