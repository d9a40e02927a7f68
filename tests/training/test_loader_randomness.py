import random
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import typedtensor as tt
from tests.support.loading import Calls, draws, forking, forks, rows
from typedtensor.data import DataLoader, get_worker_info

PATIENCE = 60  # it only turns a hang into a failure
STREAMS = {
    "typedtensor": (tt.manual_seed, lambda: tt.rand((), dtype=tt.float64).item()),
    "numpy": (np.random.seed, np.random.rand),
    "python": (random.seed, random.random),
}


def seeded_loader(workers, **options):
    generator = tt.Generator().manual_seed(5)
    return forking(Calls(draws, 4), workers, generator=generator, **options)


@forks
def test_draws_are_fresh_everywhere_and_the_same_for_any_number_of_workers():
    runs = []
    for workers in (4, 4, 1, 0):
        tt.manual_seed(7)
        loader = forking(Calls(draws, 17), workers, batch_size=2, shuffle=True)
        runs.append(rows(loader) + rows(loader) + [tt.rand(()).item()])
    assert all(run == runs[0] for run in runs)
    assert len({value for row in runs[0][:-1] for value in row[1:]}) == 2 * 17 * 3


def test_loading_leaves_the_callers_streams_alone():
    states = random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]
    list(DataLoader(Calls(draws)))
    assert states == (
        random.getstate(),
        np.random.get_state()[1].tolist(),
        np.random.get_state()[2],
    )


def test_a_saved_state_always_resumes_with_the_same_numbers():
    loader = DataLoader(Calls(draws, 3), shuffle=True)
    loader.load_state_dict(
        {
            "settings": {"samples": 3, "batch_size": 1, "shuffle": True, "drop_last": False},
            "epoch": 0,
            "seed": 2590142852629905659,
            "batches": 1,
            "generator": None,
        }
    )
    assert rows(loader) == [
        (1, 0.0809064425040893, 0.7955274089673932, 0.4378130088937737),
        (2, 0.1417039768849061, 0.09370100228629352, 0.5099537209633322),
    ]


@pytest.mark.parametrize("name", STREAMS)
def test_a_loading_thread_leaves_the_programs_stream_alone(name):
    seed, draw = STREAMS[name]
    loading, go = threading.Event(), threading.Event()
    seed(1)
    expected = [draw(), draw()]
    with ThreadPoolExecutor(1) as pool:
        dataset = Calls(lambda _: (loading.set(), go.wait(PATIENCE))[1], 1)
        done = pool.submit(list, DataLoader(dataset))
        assert loading.wait(PATIENCE)
        seed(1)
        during = draw()
        go.set()
        done.result()
    assert [during, draw()] == expected


def test_threads_that_load_at_once_each_draw_their_own_numbers():
    def load(seed, meet=int):
        dataset = Calls(lambda _: (tt.rand(()), meet(), tt.rand(()))[::2], 3)
        return rows(DataLoader(dataset, generator=tt.Generator().manual_seed(seed)))

    barrier = threading.Barrier(2, timeout=PATIENCE)
    with ThreadPoolExecutor(1) as pool:
        theirs = pool.submit(load, 1, barrier.wait)
        assert (load(2, barrier.wait), theirs.result()) == (load(2), load(1))


@forks
def test_workers_give_the_same_numbers_to_any_thread():
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(rows, seeded_loader(2)).result() == rows(seeded_loader(0))


@forks
@pytest.mark.parametrize("persistent", [False, True])
def test_seeds_from_worker_init_fn_give_pytorchs_numbers(persistent):
    def init(identity):
        np.random.seed(identity)
        random.seed(identity)
        random.random()

    dataset = Calls(lambda _: (np.random.rand(), random.random()), 5)
    options = {"worker_init_fn": init, "persistent_workers": persistent}
    ours, theirs = (
        kind(dataset, 2, num_workers=2, multiprocessing_context="fork", **options)
        for kind in (DataLoader, torch.utils.data.DataLoader)
    )
    assert rows(ours) + rows(ours) == rows(theirs) + rows(theirs)


@forks
@pytest.mark.parametrize("name", STREAMS)
def test_worker_init_fn_takes_over_only_the_stream_that_it_seeds(name):
    (seed, draw), column = STREAMS[name], 1 + list(STREAMS).index(name)
    expected = list(zip(*rows(seeded_loader(0)), strict=True))
    seed(3)
    expected[column] = tuple(draw() for _ in range(4))
    found = rows(seeded_loader(1, worker_init_fn=lambda _: seed(3)))
    assert list(zip(*found, strict=True)) == expected


@forks
def test_persistence_and_an_init_that_only_draws_change_no_numbers():
    def init(_):
        tt.rand(3), tt.randint(0, 5, (1,)), np.random.randn(999), random.getrandbits(8)

    plain, other = seeded_loader(0), seeded_loader(2, worker_init_fn=init, persistent_workers=True)
    assert rows(plain) + rows(plain) == rows(other) + rows(other)


@forks
def test_a_seed_from_the_workers_own_is_fresh_for_each_worker_and_epoch():
    def init(_):
        assert get_worker_info().seed == tt.initial_seed()
        np.random.seed(tt.initial_seed() % 2**32)

    loader = seeded_loader(2, worker_init_fn=init)
    assert len({row[2] for row in rows(loader) + rows(loader)}) == 8
