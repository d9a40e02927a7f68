"""A child may be forked while other threads are at any point in the library."""

import sys

import pytest

from tests.kernels.processes import printed_by

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork")

FORKS = """
import os, signal, threading, time
import numpy as np
import typedtensor as tt
from typedtensor.data import DataLoader

{program}

def repeat():
    while not stop.is_set():
        busy()
        once.set()

stop, once = threading.Event(), threading.Event()
thread = threading.Thread(target=repeat)
thread.start()
once.wait()
for _ in range(10):
    time.sleep(0.005)  # so that the fork falls anywhere in its work
    if not (child := os.fork()):
        signal.alarm(30)  # it only turns a hang into a failure
        os._exit(not in_child())
    if status := os.waitpid(child, 0)[1]:
        break
stop.set()
thread.join()
print(status)
"""

PROGRAMS = {
    "backward": """
weight = tt.zeros(2_000_000, requires_grad=True)
def busy():
    weight.sum().backward()
def in_child():
    busy()
    return np.ptp(weight.grad.numpy()) == 0  # no sum was left half done
""",
    "generators": """
own = tt.Generator()
def busy():
    for each in (None, own):
        tt.rand(500_000, dtype=tt.float64, generator=each)
def in_child():
    return tt.rand(()).item() != tt.rand((), generator=own).item() and len(tt.get_rng_state())
""",
    "numpy's stream": """
def busy():
    np.random.rand(1_000_000)
def in_child():
    loaders = [DataLoader("ab", num_workers=n, multiprocessing_context="fork") for n in (0, 1)]
    return all(list(loader) == [["a"], ["b"]] for loader in loaders)
""",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_child_is_sound_whatever_another_thread_was_doing(name):
    assert printed_by(FORKS.format(program=PROGRAMS[name])) == "0"


def test_a_child_goes_on_with_its_parents_random_numbers():
    code = """
        import os, typedtensor as tt
        tt.randint(0, 9, (1,))
        if child := os.fork():
            os.waitpid(child, 0)
        print(tt.initial_seed(), tt.randint(0, 2**30, (3,)).tolist())
    """
    first, second = printed_by(code).splitlines()
    assert first == second
