"""Print how many launches a training step makes on a GPU. It needs CuPy, but no GPU.

The installed CuPy runs over the tests' hollow driver. A launch is a kernel, a call to cuBLAS, or a
copy or a fill of the GPU's memory, uploads included.
"""

from benchmarks import cases, workloads
from tests.cuda import hollow_driver
from tests.cuda.hollow_driver import traffic, work


def counted(case):
    """The launches and the waits of a step, once the optimizer has its state."""
    workload = getattr(workloads, case.workload)
    step = workload(workloads.Setting("cuda"), case.batch, **case.options)
    step()
    work.clear()
    traffic.clear()
    step()
    return work.total() + traffic["uploads"], traffic["waits"]


def main():
    hollow_driver.install()
    print("| Workload | Launches | Waits |\n|---|--:|--:|")
    for case in (cases.MLP, cases.RESNET, cases.GPT, cases.LSTM, cases.STACKED_LSTM):
        launches, waits = counted(case)
        print(f"| {case.title} | {launches:,} | {waits} |", flush=True)


if __name__ == "__main__":
    main()
