"""The backend on the installed CuPy itself, over a hollow driver. Run by test_dry_run.py.

python -m tests.cuda.dry_run --compile    also gives NVRTC every program that CuPy generated
"""

import sys

import typedtensor as tt
from tests.cuda import hollow_driver
from tests.cuda.hollow_driver import programs, traffic
from tests.cuda.models import MODELS, step
from tests.support.reference import run_ours, tensors_in
from tests.support.rows import tables

# The second, so that CuPy refuses work which strays to the first, which stays current.
GPU = "cuda:1"


def check_steps():
    settings = [(tt.float32, False), (tt.float32, True), (tt.float16, False), (tt.bfloat16, False)]
    for name, (build, draw, _) in MODELS.items():
        for dtype, mixed in settings:
            model = tt.nn.converted(build(), dtype).to(GPU)
            batch = [x.to(GPU, dtype if x.is_floating_point() else None) for x in draw()]
            traffic.clear()
            with tt.mixed_precision(mixed):
                step(model, tt.optim.AdamW(model.parameters()), *batch)
            assert traffic["downloads"] == traffic["waits"] == 0, (name, dtype, traffic)


def described(row, device):
    result, leaves = run_ours(row, device)
    results = tensors_in(result)
    for each in results:
        if each.requires_grad:
            each.backward(tt.ones_like(each), retain_graph=True)
    grads = [leaf.grad for leaf in leaves if leaf.grad is not None]
    return [(each.dtype, each.shape) for each in results + grads]


def check_table():
    rows = [row for table in tables().values() for row in table if row.error is None]
    agreeing = 0
    for row in rows:
        expected = described(row, "cpu")
        traffic.clear()
        try:
            assert described(row, GPU) == expected
            agreeing += 1
        except (AssertionError, IndexError, RuntimeError, ValueError) as error:
            if not traffic["downloads"]:  # else the row has read a value, and those are wrong here
                error.add_note(f"in the row {row}")
                raise
    assert agreeing > 0.9 * len(rows), f"only {agreeing} of {len(rows)} rows agree"
    print(f"{agreeing} of {len(rows)} rows agree, and the others depend on values")


def compile_programs():
    from tests.cuda.test_compilation import compiled

    for source, options in programs:
        compiled(source, (*options, "-arch=sm_80"))
    print(f"{len(programs)} programs compile")


if __name__ == "__main__":
    hollow_driver.install()
    tt.cuda.set_device(0)
    check_steps()
    check_table()
    if "--compile" in sys.argv:
        compile_programs()
