"""When a loader draws from a sampler, what that may give, and how it is resumed."""

import copy
import io
import itertools
import random

import numpy as np
import pytest
import torch

import typedtensor as tt
from tests.support.loading import Calls, draws, forking, forks, rows
from typedtensor import data, nn
from typedtensor.data import DataLoader, TensorDataset

SHARED = np.random.default_rng(0)


class Curriculum(data.Sampler):
    def __init__(self):
        self.level = 0

    def __iter__(self):
        for _ in range(16):
            yield self.level

    def learn(self):
        self.level += 1


class Noisy:
    def __len__(self):
        return 12

    def __iter__(self):
        for _ in range(12):
            yield tt.randint(0, 9, ()).item() + np.random.randint(9) + random.randrange(9)

    def learn(self):
        pass


class OwnGenerators(Noisy):
    def __init__(self):
        self.ours, self.numpys = tt.Generator(), np.random.default_rng()
        self.legacy, self.pythons = np.random.RandomState(), random.Random()
        self.ours.seed()

    def __iter__(self):
        for first in tt.randperm(12, generator=self.ours):
            rest = self.numpys.integers(4) + self.legacy.randint(4) + SHARED.integers(4)
            yield first + int(rest) + self.pythons.randrange(4)


class Reshuffling(Noisy):
    def __init__(self):
        self.order = list(np.random.default_rng().permutation(12))

    def __iter__(self):
        random.shuffle(self.order)
        yield from self.order


class Listing(Noisy):
    def __iter__(self):
        return iter(np.random.default_rng().permutation(12).tolist())


class HardExamples(Noisy):
    def __init__(self):
        self.losses, self.seen = tt.ones(12), np.zeros(12)

    def __iter__(self):
        for _ in range(12):
            while random.random() > 1 / (1 + self.seen.sum()):
                pass
            yield tt.multinomial(self.losses, 1).item()

    def learn(self):
        index = int(self.seen.sum())
        self.seen[index], self.losses[index] = 1, 0


def train(loader, sampler):
    for (batch,) in loader:
        sampler.learn()
        yield batch.tolist()


@forks
@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("gathered", [False, True])
@pytest.mark.parametrize("whole_batches", [False, True])
def test_a_sampler_sees_updates_when_pytorchs_does(workers, gathered, whole_batches):
    def run(library, module):
        sampler = Curriculum()
        dataset = module.TensorDataset(library.arange(9)) if gathered else [(i,) for i in range(9)]
        options = {"batch_size": 2, "sampler": sampler}
        if whole_batches:
            options = {"batch_sampler": module.BatchSampler(sampler, 2, False)}
        context = "fork" if workers else None
        loader = module.DataLoader(
            dataset, num_workers=workers, multiprocessing_context=context, **options
        )
        return list(train(loader, sampler))

    assert run(tt, data) == run(torch, torch.utils.data)


@forks
@pytest.mark.parametrize("workers", [0, 2])
def test_a_sampler_draws_the_numbers_of_the_epochs_seed(workers):
    generator = tt.Generator().manual_seed(5)
    found = rows(forking(Calls(draws), workers, sampler=Noisy(), generator=generator))
    assert [row[0] for row in found] == [17, 17, 6, 16, 15, 7, 7, 13, 11, 19, 15, 11]
    assert found[-1] == (11, 0.29985413876407463, 0.07201824129169387, 0.3683008575374862)


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize("done", [0, 2, 6])
@pytest.mark.parametrize("whole_batches", [False, True])
@pytest.mark.parametrize("kind", [Curriculum, Noisy, OwnGenerators, Reshuffling, HardExamples])
def test_a_sampler_resumes_exactly(kind, whole_batches, done, workers):
    def new_run():
        sampler, options = kind(), {"batch_size": 2}
        options["sampler"] = sampler
        if whole_batches:
            options = {"batch_sampler": data.BatchSampler(sampler, 2, False)}
        return DataLoader(TensorDataset(tt.arange(40)), num_workers=workers, **options), sampler

    (loader, sampler), file, model = new_run(), io.BytesIO(), nn.Linear(1, 1)
    batches = iter(loader)
    list(itertools.islice(train(batches, sampler), done))
    tt.save_training(file, model, loader=loader)
    expected = list(train(batches, sampler))
    resumed, sampler = new_run()
    file.seek(0)
    tt.load_training(file, model, loader=resumed)
    resumed.load_state_dict(resumed.state_dict())
    assert (list(train(resumed, sampler)), resumed.epoch) == (expected, 1)


def test_what_a_sampler_learnt_in_earlier_epochs_is_resumed():
    class Narrowing:
        def __init__(self):
            self.pool = self.everything = list(range(2000))
            self.given = set()

        def __iter__(self):
            for _ in range(3):
                index = random.choice(self.pool[:4])
                self.given.add(index)
                yield index

    loader, resumed = (DataLoader(range(2000), sampler=Narrowing(), collate_fn=list) for _ in "ab")
    list(loader)
    loader.sampler.pool = loader.sampler.everything[500:]
    next(batches := iter(loader))
    resumed.load_state_dict(loader.state_dict())
    assert list(resumed) == list(batches)
    assert vars(resumed.sampler) == vars(loader.sampler)


def test_an_order_that_is_a_list_is_saved():
    loader, resumed = (DataLoader(range(12), 5, sampler=Listing(), collate_fn=list) for _ in "ab")
    next(batches := iter(loader))
    resumed.load_state_dict(loader.state_dict())
    assert list(resumed) == list(batches)


def test_saving_and_copying_leave_the_run_alone():
    sampler = Curriculum()
    loader = DataLoader(TensorDataset(tt.arange(16)), sampler=sampler)
    for level, batch in enumerate(train(loader, sampler)):
        assert batch == [level]
        assert loader.state_dict()["batches"] == copy.deepcopy(loader).state_dict()["batches"]


def test_a_state_with_a_samplers_whole_order_resumes():
    loader = DataLoader(range(12), 5, sampler=Noisy(), collate_fn=list)
    settings = {"samples": 12, "batch_size": 5, "shuffle": False, "drop_last": False}
    plan = tt.arange(12).flip(0), tt.tensor([0, 5, 10, 12])
    state = {"settings": settings, "epoch": 0, "seed": 1, "batches": 1, "generator": None}
    loader.load_state_dict(state | {"plan": plan})
    assert list(loader) == [[6, 5, 4, 3, 2], [1, 0]]


def test_a_sampler_that_cannot_be_repeated_is_reported():
    loader = DataLoader(range(9), sampler=(index for index in range(9)))
    next(iter(loader))
    loader.load_state_dict(loader.state_dict())
    with pytest.warns(UserWarning, match="did not repeat"):
        iter(loader)


@forks
@pytest.mark.parametrize("workers", [0, 2])
def test_a_samplers_error_comes_after_the_batches_before_it(workers):
    sampler = map(lambda divisor: 2 // divisor, [2, 1, 0, 2])  # noqa: C417 - it outlives an error
    batches = iter(forking("abc", workers, sampler=sampler))
    assert [next(batches), next(batches)] == [["b"], ["c"]]
    with pytest.raises(ZeroDivisionError):
        next(batches)
    assert list(batches) == [["b"]]


@forks
@pytest.mark.parametrize("workers", [0, 1])
def test_indices_may_be_any_keys(workers):
    products = Calls(lambda pair: pair[0] * pair[1])
    assert next(iter(forking(products, workers, batch_sampler=[[(1, 2), (3, 2)]]))).tolist() == [
        2,
        6,
    ]
    loader = forking({"a": 1, "b": 2}, workers, sampler=["b", "a"], collate_fn=list)
    assert next(iter(loader)) == [2]
    loader.load_state_dict(loader.state_dict())
    assert list(loader) == [[1]]


def test_a_batch_sampler_may_index_the_dataset_with_whole_lists():
    dataset = data.Subset(TensorDataset(tt.arange(5)), [4, 2, 0])
    loader = DataLoader(dataset, None, sampler=data.BatchSampler(range(3), 2, False))
    assert [batch.tolist() for (batch,) in loader] == [[4, 2], [0]]


def test_a_sampler_may_be_endless():
    loader = DataLoader("ab", 3, sampler=itertools.cycle([0, 1]))
    assert list(itertools.islice(loader, 2)) == [list("aba"), list("bab")]
    with pytest.raises(TypeError, match="no __len__"):
        len(loader)


@pytest.mark.parametrize(
    "options",
    [{}, {"batch_size": 2, "shuffle": True}, {"batch_size": None}, {"batch_sampler": [[0]]}],
)
def test_a_loader_has_pytorchs_attributes(options):
    def described(loader):
        batches = loader.batch_sampler
        kinds = type(loader.sampler).__name__, type(batches).__name__
        return kinds, loader.batch_size, getattr(batches, "batch_size", None), len(loader)

    theirs = torch.utils.data.DataLoader(range(5), **options)
    assert described(DataLoader(range(5), **options)) == described(theirs)


def test_changes_to_the_default_samplers_are_followed():
    loader = DataLoader("abcd")
    loader.batch_sampler.batch_size = 3
    assert list(loader) == [list("abc"), ["d"]]
    loader.batch_size, loader.sampler.data_source = 2, range(3)
    assert list(loader) == [list("ab"), ["c"]]


@forks
@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize("batch_size", [2, None])
@pytest.mark.parametrize("gathered", [False, True])
def test_batches_have_pytorchs_strides(workers, batch_size, gathered):
    def strides(library, module):
        whole = module.TensorDataset(
            library.ones(3, 5, 5, 3).permute(0, 3, 1, 2),
            library.ones(3, 5, 5, 1).permute(0, 3, 1, 2),
            library.ones(3, 2, 5, 5, 3).permute(0, 1, 4, 2, 3),
            library.ones(3, 4, 2).transpose(1, 2),
            library.ones(3, 1),
        )
        loader = module.DataLoader(
            whole if gathered else list(whole),
            batch_size,
            num_workers=workers,
            multiprocessing_context="fork" if workers else None,
        )
        return [[each.stride() for each in batch] for batch in loader]

    assert strides(tt, data) == strides(torch, torch.utils.data)
