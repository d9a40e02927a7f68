import hashlib
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import typedtensor as tt
import typedtensor.nn.functional as F
from tests.kernels.processes import printed_by
from typedtensor._backend.cpu import resources

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc or sets affinity")


def digest_of_a_step(seed=0):
    """The bits of a loss and its gradients, through layers large enough to be shared out."""
    rng = np.random.default_rng(seed)
    shapes = [(4, 32, 24, 24), (48, 32, 3, 3), (48, 1, 3, 3), (64, 48, 2, 2), (192, 64), (50, 64)]
    leaves = [tt.from_numpy(rng.standard_normal(each, np.float32) / 8) for each in shapes]
    images, dense, depthwise, strided, projection, table = (x.requires_grad_() for x in leaves)
    x = F.batch_norm(F.conv2d(images, dense, padding=1), None, None, training=True).relu()
    x = F.max_pool2d(F.conv2d(x, depthwise, padding=1, groups=48), 3, 1, 1)
    tokens = tt.from_numpy(rng.integers(50, size=(4, 144)))
    x = F.conv2d(x, strided, stride=2).flatten(2).transpose(1, 2) + F.embedding(tokens, table)
    x = F.scaled_dot_product_attention(*F.linear(F.layer_norm(x, (64,)), projection).chunk(3, -1))
    loss = F.cross_entropy(F.gelu(x).flatten(0, 1), tokens.flatten())
    results = loss, *tt.autograd.grad(loss, leaves)
    return hashlib.sha256(b"".join(x.detach().numpy().tobytes() for x in results)).hexdigest()


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_the_same_thread_count_gives_the_same_bits(build, threads):
    build.set_thread_count(threads)
    assert len({digest_of_a_step() for _ in range(4)}) == 1


@pytest.mark.parametrize("width", [24, 168])
def test_recurrent_layers_and_attention_with_dropout_repeat_their_bits(build, width):
    def gradient():
        tt.manual_seed(0)
        x = tt.randn(4, 20, width, requires_grad=True)
        y = tt.nn.GRU(width, width)(tt.nn.LSTM(width, width)(x)[0])[0]
        F.scaled_dot_product_attention(y, y, y, dropout_p=0.5).sum().backward()
        return x.grad.numpy().tobytes()

    assert len({gradient() for _ in range(3)}) == 1


def test_python_threads_get_the_bits_that_each_would_alone(build):
    seeds = [0, 1, 2, 3] * 2
    alone = [digest_of_a_step(seed) for seed in seeds[:4]]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(digest_of_a_step, seeds)) == alone * 2


def test_another_process_gets_the_same_bits(compiled):
    tt.set_num_threads(3)
    code = "from tests.kernels.test_threads import digest_of_a_step; print(digest_of_a_step())"
    assert printed_by(code, OMP_NUM_THREADS="3") == digest_of_a_step()


def test_kernels_release_the_gil(compiled):
    square, may_run, has_run = np.ones((256, 256), np.float32), threading.Lock(), []
    may_run.acquire()
    other = threading.Thread(target=lambda: has_run.append(may_run.acquire()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # so that the GIL changes hands only when it is given up
    try:
        other.start()
        may_run.release()
        for _ in range(2000):
            if not has_run:
                compiled.matmul(square, square, False)
        ran_meanwhile = bool(has_run)
    finally:
        sys.setswitchinterval(interval)
        other.join()
    assert ran_meanwhile


@linux_only
def test_forking_and_exiting_while_another_thread_computes(compiled):
    code = """
        import os, signal, threading
        import typedtensor as tt

        square = tt.ones(200, 200)

        def compute():
            while True:
                square @ square

        threading.Thread(target=compute, daemon=True).start()
        for _ in range(20):
            square @ square
            if (child := os.fork()) == 0:
                signal.alarm(60)
                is_right = (square @ square == 200).all()
                has_workers = len(os.listdir("/proc/self/task")) == 3
                os._exit(0 if is_right and has_workers else 1)
            print(os.waitpid(child, 0)[1], end="")
    """
    assert printed_by(code, OMP_NUM_THREADS="3") == "0" * 20


@linux_only
def test_set_num_threads_is_how_many_threads_work(compiled):
    code = """
        import os
        import typedtensor as tt

        square = tt.ones(512, 512)
        for count in (1, 2, 5, 64):
            before = tt.get_num_threads()
            tt.set_num_threads(count)
            others = len(os.listdir("/proc/self/task")) - before
            assert (square @ square == 512).all()
            print(tt.get_num_threads(), len(os.listdir("/proc/self/task")) - others, end=" ")
    """
    assert printed_by(code, OMP_NUM_THREADS="1") == "1 1 2 2 5 5 64 64"


@pytest.mark.parametrize(
    ("count", "error"), [(0, ValueError), (5000, ValueError), (2.0, TypeError)]
)
def test_a_bad_thread_count_changes_nothing(count, error):
    before = tt.get_num_threads()
    with pytest.raises(error):
        tt.set_num_threads(count)
    assert tt.get_num_threads() == before


@linux_only
def test_the_default_follows_affinity():
    code = """
        import os
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        import typedtensor as tt
        print(tt.get_num_threads())
    """
    assert printed_by(code, OMP_NUM_THREADS=None) == "1"


@pytest.fixture
def container(tmp_path, monkeypatch):
    """Lays out control groups for a process that may run on 16 cores."""
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)), raising=False)
    monkeypatch.setattr(resources, "_CGROUPS", tmp_path)
    monkeypatch.setattr(resources, "_MEMBERSHIP", tmp_path / "membership")

    def lay_out(membership, files):
        for name, text in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return lay_out


def old_quota(microseconds):
    return {"cpu,cpuacct/cpu.cfs_quota_us": microseconds, "cpu,cpuacct/cpu.cfs_period_us": 100_000}


@pytest.mark.parametrize(
    ("membership", "files", "threads"),
    [
        ("0::/", {}, 16),
        ("0::/", {"cpu.max": "max 100000"}, 16),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "1000 100000"}, 1),
        ("0::/", {"cpu.max": "6400000 100000"}, 16),
        ("0::/pod/box", {"pod/cpu.max": "200000 100000", "pod/box/cpu.max": "800000 100000"}, 2),
        ("4:pids:/\n3:cpu,cpuacct:/docker/box", old_quota(400_000), 4),
        ("3:cpu,cpuacct:/", old_quota(-1), 16),
        ("6:cpuacct,cpu:/", old_quota(200_000), 2),
        ("6:net_cls,cpu:/", {"cpu/cpu.cfs_quota_us": 300, "cpu/cpu.cfs_period_us": 100}, 3),
    ],
)
def test_the_default_follows_container_quotas(container, membership, files, threads):
    container(membership, files)
    assert resources.default_thread_count() == threads


@pytest.mark.parametrize(
    ("text", "threads"), [("3", 3), ("40", 40), (" 6,2", 6), ("", 16), ("0", 16), ("many", 16)]
)
def test_the_default_follows_omp_num_threads(container, monkeypatch, text, threads):
    monkeypatch.setenv("OMP_NUM_THREADS", text)
    assert resources.default_thread_count() == threads


@linux_only
@pytest.mark.parametrize(
    ("before", "variables", "threads"),
    [
        (4, {}, 2),
        (4, {"TYPEDTENSOR_KERNELS": "numpy"}, 2),
        (1, {}, 1),
        (4, {"OPENBLAS_NUM_THREADS": "4", "MKL_NUM_THREADS": "4"}, 4),
        (4, {"OMP_NUM_THREADS": "4"}, 4),
    ],
)
def test_blas_keeps_to_the_quota_unless_the_user_chose(before, variables, threads):
    code = f"""
        import os, pathlib, numpy, threadpoolctl

        blas = threadpoolctl.ThreadpoolController().select(user_api="blas")
        blas.limit(limits={before})
        os.sched_getaffinity = lambda _: range(16)
        files = {{"/proc/self/cgroup": "0::/", "/sys/fs/cgroup/cpu.max": "200000 100000"}}
        read = pathlib.Path.read_text
        pathlib.Path.read_text = lambda path, **rest: files.get(str(path)) or read(path, **rest)

        import typedtensor as tt

        tt.ones(1)
        print(blas.info()[0]["num_threads"], end=" ")
        tt.set_num_threads(3)
        print(blas.info()[0]["num_threads"])
    """
    unset = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"])
    assert printed_by(code, **unset | variables) == f"{threads} 3"


def test_the_cache_keeps_to_an_eighth_of_a_containers_memory(container):
    container("0::/box", {"box/memory.max": 800 << 20, "memory.max": "max"})
    assert resources.cache_limit() == 100 << 20
