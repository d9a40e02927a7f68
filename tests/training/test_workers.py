import copy
import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import typedtensor as tt
from tests.support.loading import Calls, forking, forks
from typedtensor.data import DataLoader, TensorDataset, _pool, get_worker_info


@pytest.fixture(autouse=True)
def _without_earlier_workers():
    if multiprocessing.active_children():
        gc.collect()


@forks
def test_large_batches_of_any_dtype_arrive_whole_and_writable():
    image = tt.randn(500, 700).to(tt.bfloat16)
    batches = list(forking(Calls(lambda i: (image + i).T, 3), 2, collate_fn=lambda each: each[0]))
    for index, batch in enumerate(batches):
        assert tt.equal(batch.neg_(), -(image + index).T)


def test_workers_can_be_spawned():
    loader = DataLoader(range(3), num_workers=1, multiprocessing_context="spawn")
    assert [batch.item() for batch in loader] == [0, 1, 2]


@forks
def test_worker_init_fn_runs_first_in_each_worker():
    seen = []
    loader = forking(Calls(lambda _: seen[0], 4), 2, worker_init_fn=seen.append)
    assert [batch.item() for batch in loader] == [0, 1, 0, 1]


class AwkwardError(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} {second}")


@forks
@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize(
    "error",
    [ValueError("bad"), KeyError("bad"), FileNotFoundError(2, "bad"), AwkwardError("bad", 1)],
)
def test_an_error_arrives_in_its_turn_with_the_index(error, workers):
    def sample(index):
        if index == 7:
            raise type(error)(*(error.args * 2 if isinstance(error, AwkwardError) else error.args))
        return index

    seen = []
    kind = RuntimeError if workers and isinstance(error, AwkwardError) else type(error)
    with pytest.raises(kind, match=r"(?s)bad.*sample 7"):
        seen.extend(forking(Calls(sample), workers, batch_size=2))
    assert len(seen) == 3
    assert not multiprocessing.active_children()


@forks
@pytest.mark.parametrize(
    ("fate", "timeout", "message"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGKILL), 0, "killed by signal 9.*samples 0"),
        (lambda: sys.exit(3), 0, "exited with code 3"),
        (lambda: time.sleep(600), 0.1, "timed out"),
        (lambda: tt.ones(1, requires_grad=True), 0, "requires grad"),
    ],
)
def test_a_worker_that_cannot_deliver_is_an_error(fate, timeout, message, monkeypatch):
    monkeypatch.setattr(_pool, "GRACE_SECONDS", 0.1)
    with pytest.raises(RuntimeError, match=message):
        list(forking(Calls(lambda _: fate()), 2, timeout=timeout))
    assert not multiprocessing.active_children()


@forks
def test_leaving_a_loop_ends_the_workers():
    for _ in forking(Calls(lambda i: np.zeros(10**5), 1000), 2):
        assert len(multiprocessing.active_children()) == 2
        break
    assert not multiprocessing.active_children()


STUCK = """
import signal, time
from typedtensor.data import DataLoader, _pool, _worker

_pool.GRACE_SECONDS = _worker.GRACE_SECONDS = 0.1

def stuck(samples):
    print("loading", flush=True)
    time.sleep(600)

signal.signal(signal.SIGINT, signal.default_int_handler)
list(DataLoader(range(9), num_workers=2, collate_fn=stuck, multiprocessing_context="fork"))
"""


@forks
@pytest.mark.parametrize("ctrl_c", [True, False], ids=["ctrl-c", "kill"])
def test_no_worker_outlives_its_parent(ctrl_c):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", STUCK], start_new_session=True, **pipes) as child:
        assert "loading" in child.stdout.readline()
        child.stdout.readline()
        if ctrl_c:
            os.killpg(child.pid, signal.SIGINT)
        else:
            child.kill()
        _, errors = child.communicate(timeout=60)  # the pipes close when the last worker has gone
    assert errors.count("KeyboardInterrupt") == ctrl_c


WRITING = """
import gc, os, signal, sys, time
from typedtensor.data import DataLoader, _pool, _worker

_pool.GRACE_SECONDS = _worker.GRACE_SECONDS = 60
begun, begin = os.pipe()

class Cached:
    def __len__(self):
        return 100

    def __getitem__(self, index):
        if index >= 2:
            os.write(1, b"(")
            os.write(begin, b".")
            time.sleep(0.1)
            os.write(1, b")")
        return index

def started(**options):
    batches = iter(DataLoader(Cached(), num_workers=1, batch_sampler=[[0, 1], range(2, 100)],
                              multiprocessing_context="fork", **options))
    next(batches), os.read(begun, 1)
    return batches

signal.signal(signal.SIGINT, signal.default_int_handler)
"""
ENDINGS = {
    "dropped": "started(); os._exit(0)",
    "collected": "ring = [started(persistent_workers=True)]; ring.append(ring); del ring; "
    "gc.collect(); os._exit(0)",
    "exit": "kept = started()",
    "exit with persistent workers": "kept = started(persistent_workers=True)",
    "exception": "kept = started(); 1 / 0",
    "ctrl-c": "kept = started(); signal.signal(signal.SIGALRM, "
    "lambda *_: os.killpg(0, signal.SIGINT)); signal.setitimer(0, 0.01); next(kept)",
    "killed": "kept = started(); os.kill(os.getpid(), signal.SIGKILL)",
}


@forks
@pytest.mark.parametrize("ending", ENDINGS)
def test_a_worker_ends_its_sample_but_not_its_batch(ending):
    command = [sys.executable, "-c", WRITING + ENDINGS[ending]]
    done = subprocess.run(command, capture_output=True, start_new_session=True, timeout=120)
    samples = done.stdout.count(b"(")
    assert done.stdout == b"()" * samples
    assert 0 < samples < 98, done.stderr


class Counting:
    """Gives each sample the number of those that this copy of it has given."""

    count = 0

    def __len__(self):
        return 6

    def __getitem__(self, index):
        self.count += 1
        return index, self.count


def counts(loader):
    return [count for ((_, count),) in loader]


def persistent(dataset, workers=2, **options):
    return forking(dataset, workers, persistent_workers=True, collate_fn=list, **options)


@forks
def test_persistent_workers_keep_their_state_and_end_with_the_loader():
    loader = persistent(Counting())
    assert counts(loader) + counts(loader) == [1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6]
    assert counts(copy.deepcopy(loader)) == [1, 1, 2, 2, 3, 3]
    assert len(multiprocessing.active_children()) == 2
    del loader
    assert not multiprocessing.active_children()


@forks
@pytest.mark.parametrize("prefetch", [1, 3])
def test_a_loop_that_is_left_has_loaded_just_what_it_prefetched(prefetch):
    loader = persistent(Counting(), 1, prefetch_factor=prefetch)
    next(iter(loader))
    assert list(loader) == [[(index, index + prefetch + 2)] for index in range(6)]


@forks
def test_loops_may_share_persistent_workers():
    loader = persistent(range(5))
    assert list(zip(loader, loader, strict=True)) == [([index], [index]) for index in range(5)]


@forks
def test_persistent_workers_outlast_an_error_and_are_replaced_after_a_death():
    order = [1, 0]
    loader = persistent(Calls(lambda index: os.getpid() // index), 1, sampler=order)
    with pytest.raises(ZeroDivisionError):
        list(loader)
    (worker,), order[1] = multiprocessing.active_children(), 1
    assert list(loader) == [[worker.pid]] * 2
    worker.kill()
    with pytest.raises(RuntimeError, match="killed by signal 9"):
        list(loader)
    assert list(loader) == [[multiprocessing.active_children()[0].pid]] * 2
    loader._pool.close()  # the tracebacks keep the loader


@forks
def test_a_forked_process_starts_persistent_workers_of_its_own():
    loader = persistent(Counting(), 1)
    first = counts(loader)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(counts(loader) != first)
    )
    child.start()
    child.join()
    assert (child.exitcode, counts(loader)) == (0, [7, 8, 9, 10, 11, 12])


@forks
def test_worker_init_fn_reaches_its_copy_of_any_dataset():
    def init(identity):
        info = get_worker_info()
        info.dataset.tensors[0].fill_(10 * info.num_workers + info.id)
        assert info.id == identity

    loader = forking(TensorDataset(tt.arange(3)), 0)
    loader.num_workers, loader.worker_init_fn = 2, init
    assert [batch.item() for (batch,) in loader] == [20, 21, 20]
    assert get_worker_info() is None


@forks
def test_an_error_in_worker_init_fn_reaches_the_loop():
    with pytest.raises(ZeroDivisionError):
        list(forking(range(4), 2, worker_init_fn=lambda identity: 1 / identity))
