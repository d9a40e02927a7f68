from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
import torch

import typedtensor as tt
from tests.support.loading import Calls, draws, forking, forks, rows
from typedtensor import data
from typedtensor.data import (
    DataLoader,
    Subset,
    TensorDataset,
    default_collate,
    random_split,
)


class Pair(NamedTuple):
    image: object
    label: object


@dataclass(frozen=True)
class Record:
    image: object
    name: object


@pytest.mark.parametrize(
    "samples",
    [
        [1, 2],
        [1.5, 2],
        [True, False],
        [np.float32(1), np.float32(2)],
        [np.float32(1), 2],
        [np.ones(2, np.float32), np.ones(2, np.int64)],
        [np.ones((2, 3), np.uint8), np.zeros((2, 3), np.uint8)],
    ],
)
def test_numbers_collate_as_in_pytorch(samples):
    ours, theirs = default_collate(samples).numpy(), torch.utils.data.default_collate(samples)
    np.testing.assert_array_equal(ours, theirs.numpy(), strict=True)


def test_a_float_after_an_int_is_not_truncated():
    assert default_collate([1, 2.5]).tolist() == [1, 2.5]


def test_containers_keep_their_types():
    batch = default_collate(
        [{"a": (i, [i, 0.5]), "b": Pair(tt.ones(3), i), "c": Record(i, "x")} for i in range(2)]
    )
    assert [type(each) for each in batch.values()] == [tuple, Pair, Record]
    assert [each.tolist() for each in batch["a"][1]] == [[0, 1], [0.5, 0.5]]
    assert batch["b"].image.shape == (2, 3)
    assert (batch["c"].image.tolist(), batch["c"].name) == ([0, 1], ["x", "x"])


@pytest.mark.parametrize(
    ("samples", "error", "message"),
    [
        ([{"x": tt.ones(2)}, {"x": tt.ones(3)}], tt.ShapeError, r"\['x'\].*\(2,\) and \(3,\)"),
        ([np.ones(2), np.ones(3)], tt.ShapeError, "samples 0, 1"),
        ([[1], [1, 2]], tt.ShapeError, "collate_fn"),
        ([{"x": 1}, {"x": 1, "y": 2}], ValueError, "key 'y'"),
        ([(1, None), (2, None)], TypeError, r"sample\[1\], of type NoneType"),
        ([1, "a"], TypeError, "int and str"),
    ],
)
def test_samples_that_do_not_collate(samples, error, message):
    with pytest.raises(error, match=message):
        list(DataLoader(samples, batch_size=2))


@pytest.mark.parametrize(
    ("count", "drop_last", "expected"),
    [(5, False, [[0, 1], [2, 3], [4]]), (5, True, [[0, 1], [2, 3]]), (1, True, []), (0, False, [])],
)
def test_batching(count, drop_last, expected):
    loader = DataLoader(range(count), batch_size=2, drop_last=drop_last, collate_fn=list)
    assert list(loader) == expected
    assert len(loader) == len(expected)


def test_a_sampler_gives_the_order():
    loader = DataLoader("abcd", batch_size=2, sampler=[3, 3, 0], pin_memory=True)
    assert (len(loader), list(loader)) == (2, [["d", "d"], ["a"]])


@forks
@pytest.mark.parametrize("workers", [0, 2])
def test_a_batch_sampler_gives_the_batches(workers):
    batches = [[3, 0, 1], [2], [4, 4]]
    for dataset in (TensorDataset(tt.arange(5)), [(i,) for i in range(5)]):
        loader = forking(dataset, workers, batch_sampler=batches, persistent_workers=True)
        assert (len(loader), [batch.tolist() for (batch,) in loader]) == (3, batches)


def test_a_batch_sampler_may_refill_one_list():
    class Refilling(data.Sampler[list[int]]):
        def __iter__(self):
            batch = []
            for index in range(2):
                batch[:] = [index]
                yield batch

        def __len__(self):
            return 2

    assert list(DataLoader("ab", batch_sampler=Refilling())) == [["a"], ["b"]]


@pytest.mark.parametrize("drop_last", [False, True])
def test_ordered_samplers_agree_with_pytorch(drop_last):
    ours, theirs = (
        library.BatchSampler(library.SequentialSampler(range(7)), 3, drop_last)
        for library in (data, torch.utils.data)
    )
    assert (len(ours), list(ours)) == (len(theirs), list(theirs))


def test_random_samplers():
    rounds = list(data.RandomSampler(range(20), num_samples=45))
    assert sorted(rounds[:20]) == sorted(rounds[20:40]) == list(range(20)) != rounds[:20]
    assert len(set(rounds[40:])) == 5
    assert len(set(data.RandomSampler(range(50), replacement=True))) < 50
    assert sorted(data.SubsetRandomSampler(tt.tensor([7, 2, 5]))) == [2, 5, 7]
    weighted = list(data.WeightedRandomSampler([1, 0, 3], 2000))
    assert [weighted.count(i) for i in range(3)] == pytest.approx([500, 0, 1500], rel=0.15)
    assert sorted(data.WeightedRandomSampler([1, 0, 3], 2, replacement=False)) == [0, 2]


def test_datasets_concatenate():
    joined = data.ConcatDataset(["ab", "", "cde"])
    assert (len(joined), "".join(joined), joined[-4]) == (5, "abcde", "b")
    with pytest.raises(IndexError, match="5 is out of range"):
        joined[5]


def test_datasets_add():
    assert list(Calls(str, 2) + Calls(float, 1)) == ["0", "1", 0.0]


def test_a_generator_decides_the_order_and_spares_the_global_stream():
    before = tt.get_rng_state().tolist()
    first, second = (
        list(
            DataLoader(
                range(20), 20, True, collate_fn=list, generator=tt.Generator().manual_seed(1)
            )
        )
        for _ in range(2)
    )
    assert first == second != [sorted(first[0])]
    assert tt.get_rng_state().tolist() == before


def test_tensor_datasets_give_the_same_batches_whole_as_by_sample(device):
    whole = TensorDataset(tt.randn(3, 9).to(device).T, tt.arange(9))
    subset = Subset(Subset(whole, [8, 1, -3, 4, 0, 2]), tt.tensor([5, 0, 2, 1, 1]))
    epochs = []
    for dataset in (subset, Calls(subset.__getitem__, len(subset))):
        tt.manual_seed(3)
        epochs.append(rows(DataLoader(dataset, batch_size=2, shuffle=True)))
    assert epochs[0] == epochs[1]
    assert sorted(label for _, label in epochs[0]) == [1, 1, 2, 6, 8]


def test_a_subclass_of_tensor_dataset_is_asked_for_each_sample():
    class Doubled(TensorDataset):
        def __getitem__(self, index):
            return (super().__getitem__(index)[0] * 2,)

    assert rows(DataLoader(Doubled(tt.arange(3)), batch_size=3)) == [(0,), (2,), (4,)]


@pytest.mark.parametrize("lengths", [[7, 0, 4], [0.8, 0.2], [0.3, 0.3, 0.4], [1.0]])
def test_random_split_has_the_lengths_of_pytorch(lengths, recwarn):
    parts = random_split(range(11), lengths)
    assert list(map(len, parts)) == list(
        map(len, torch.utils.data.random_split(range(11), lengths))
    )
    assert sorted(sample for part in parts for sample in part) == list(range(11))


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: random_split(range(5), [2, 2]), ValueError, "sum to the dataset's 5"),
        (lambda: random_split(range(5), [6, -1]), ValueError, "at least 0"),
        (lambda: TensorDataset(tt.ones(2), tt.ones(3)), tt.ShapeError, r"\(2,\) and \(3,\)"),
        (lambda: TensorDataset(np.ones(2)), TypeError, "got ndarray"),
        (lambda: DataLoader([1], batch_size=0), ValueError, "batch_size"),
        (lambda: DataLoader([1], num_workers=-1), ValueError, "num_workers"),
        (lambda: DataLoader([1], shuffle=True, sampler=[0]), ValueError, "sampler"),
        (lambda: DataLoader([1], 2, batch_sampler=[[0]]), ValueError, "cannot go with batch_size"),
        (lambda: DataLoader([1], sampler=3), TypeError, "must be iterable"),
        (lambda: list(DataLoader([1], batch_sampler=[[]])), ValueError, "no samples"),
        (lambda: data.Subset("abc", tt.arange(3) > 0), TypeError, "got a mask"),
        (lambda: data.Subset("abc", np.arange(3) > 0), TypeError, "got a mask"),
        (lambda: data.Subset("abc", np.arange(3) / 2), TypeError, "as indices, got float64"),
        (lambda: data.SubsetRandomSampler(tt.ones(2, 1).long()), TypeError, "got list"),
        (lambda: list(DataLoader("ab", sampler=[True, False])), TypeError, "got a mask"),
        (lambda: list(DataLoader("ab", batch_sampler=[[0.5]])), TypeError, "float.*sample 0.5"),
        (lambda: DataLoader([1], timeout=float("nan")), ValueError, "timeout"),
        (lambda: data.RandomSampler([]), ValueError, "num_samples"),
        (lambda: data.WeightedRandomSampler([[1]], 1), tt.ShapeError, "weight for each"),
        (lambda: DataLoader(iter([1])), TypeError, "__len__"),
    ],
)
def test_bad_arguments(build, error, message):
    with pytest.raises(error, match=message):
        build()


@forks
@pytest.mark.parametrize("done", [0, 1, 3, 4, 5])
def test_a_loader_resumes_from_any_batch(done):
    def new_loader(seed, workers):
        generator = tt.Generator().manual_seed(seed)
        return forking(Calls(draws), workers, batch_size=3, shuffle=True, generator=generator)

    def until_epoch_2(loader):
        yield None, loader.state_dict()
        for _ in range(loader.epoch, 2):
            for batch in loader:
                yield rows([batch]), loader.state_dict()

    batches, states = zip(*until_epoch_2(new_loader(1, workers=2)), strict=True)
    resumed = new_loader(2, workers=0)
    resumed.load_state_dict(states[done])
    assert [batch for batch, _ in until_epoch_2(resumed)][1:] == list(batches[done + 1 :])


def test_another_batch_size_is_refused_only_in_mid_epoch():
    loader, other = DataLoader(range(6), batch_size=2), DataLoader(range(6), batch_size=3)
    next(iter(loader))
    with pytest.raises(ValueError, match="mid-epoch"):
        other.load_state_dict(loader.state_dict())
    assert len(list(loader)) == 3
    other.load_state_dict(loader.state_dict())
    assert (other.epoch, len(list(other))) == (1, 2)


def test_a_sampler_with_its_own_generator_resumes_in_mid_epoch():
    def new_loader(seed):
        sampler = data.RandomSampler(range(20), generator=tt.Generator().manual_seed(seed))
        return DataLoader(range(20), 4, sampler=sampler, collate_fn=list)

    loader, resumed = new_loader(1), new_loader(2)
    next(batches := iter(loader))
    resumed.load_state_dict(loader.state_dict())
    assert list(resumed) == list(batches)


class Batched(Calls):
    def __init__(self):
        super().__init__(lambda index: index)

    def __getitems__(self, indices):
        return [100 * len(indices) + index for index in indices]


@forks
@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda library, dataset: dataset,
        lambda library, dataset: library.Subset(library.Subset(dataset, [9, 7, 5, 3]), [3, 0, 1]),
        lambda library, dataset: library.ConcatDataset([dataset, library.Subset(dataset, [2])]),
    ],
)
def test_getitems_is_called_where_pytorch_calls_it(wrap, workers):
    ours = forking(wrap(data, Batched()), workers, batch_size=4, collate_fn=list)
    theirs = torch.utils.data.DataLoader(wrap(torch.utils.data, Batched()), 4, collate_fn=list)
    assert list(ours) == list(theirs)


def test_getitems_reaches_through_a_split_and_may_give_anything():
    class Columns(TensorDataset):
        def __getitems__(self, indices):
            return -self.tensors[0][indices].numpy()

    parts = random_split(Columns(tt.arange(6)), [4, 2])
    batches = [batch.tolist() for part in parts for batch in DataLoader(part, 4)]
    assert batches == [[-index for index in part.indices] for part in parts]


def test_an_error_in_getitems_names_the_samples():
    dataset = Batched()
    dataset.__getitems__ = lambda indices: 1 / 0
    with pytest.raises(ZeroDivisionError, match="while loading samples 0, 1"):
        list(DataLoader(dataset, 2))


def test_a_subclass_of_subset_is_not_bypassed():
    class Negated(Subset):
        def __getitem__(self, index):
            return -super().__getitem__(index)

    dataset = Subset(Negated(Batched(), [3, 4]), [1, 0])
    assert list(DataLoader(dataset, 2, collate_fn=list)) == [[-4, -3]]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("DataLoader", (range(5), 2)),
        ("SequentialSampler", (range(5),)),
        ("RandomSampler", (range(5),)),
        ("SubsetRandomSampler", (range(5),)),
        ("WeightedRandomSampler", ([1, 1], 5)),
        ("BatchSampler", (range(5), 2, False)),
    ],
)
def test_another_len_does_not_change_what_a_loop_gives(name, arguments):
    ours, theirs = (
        type("Short", (getattr(library, name),), {"__len__": lambda _: 1})(*arguments)
        for library in (data, torch.utils.data)
    )
    assert sum(1 for _ in ours) == sum(1 for _ in theirs) > 1


def test_a_subclass_may_choose_the_number_of_random_samples():
    class Few(data.RandomSampler):
        num_samples = 3

    assert len(Few(range(9))) == len(list(Few(range(9)))) == 3


@forks
@pytest.mark.parametrize("workers", [0, 2])
def test_a_loop_can_go_on_after_a_batch_has_failed(workers):
    loader = forking(Calls(lambda index: 12 // (index % 3), 4), workers, collate_fn=list)
    batches, seen = iter(loader), []
    for number in range(len(batches)):
        try:
            seen += next(batches)
        except ZeroDivisionError:
            assert loader.state_dict()["batches"] == number  # a resumed run would try it again
    assert (seen, list(batches), loader.epoch) == ([12, 6], [], 1)
