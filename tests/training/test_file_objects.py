import gzip
import io
import os
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import torch

import typedtensor as tt


def content_of(save, value, **options):
    save(value, file := io.BytesIO(), **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("taken", "answer"), [(None, None), (None, True), (7, 7)], ids=["None", "True", "short"]
)
def test_saving_needs_only_a_write_method(taken, answer):
    parts, weights = [], tt.arange(30.0)

    def write(data):
        parts.append(data[:taken])
        return answer

    tt.save(weights, SimpleNamespace(write=write))
    weights.zero_()
    assert b"".join(parts) == content_of(tt.save, tt.arange(30.0))


def test_a_file_that_makes_no_progress_is_an_error():
    class NeverReady(io.RawIOBase):
        def write(self, _):
            return None

        read = write

    with pytest.raises(OSError, match="took 0 of"):
        tt.save(1, SimpleNamespace(write=lambda _: 0))
    with pytest.raises(BlockingIOError, match="write says that it is not ready"):
        tt.save(1, NeverReady())
    with pytest.raises(BlockingIOError, match="read says that it is not ready"):
        tt.load(NeverReady())


def test_an_open_file_is_whole_when_save_returns(tmp_path):
    with open(tmp_path / "file", "wb") as file:
        tt.save([1], file)
        assert tt.load(tmp_path / "file") == [1]


@pytest.mark.skipif(os.name != "posix", reason="needs pipes that can be awaited")
@pytest.mark.parametrize("buffering", [0, -1])
@pytest.mark.parametrize("blocking", [True, False])
def test_a_pipe_carries_a_checkpoint(buffering, blocking):
    weights, ends = tt.arange(400_000), os.pipe()
    for end in ends:
        os.set_blocking(end, blocking)

    def send():
        with open(ends[1], "wb", buffering) as file:
            tt.save(weights, file)

    with ThreadPoolExecutor() as pool, open(ends[0], "rb", buffering) as file:
        sending = pool.submit(send)
        assert tt.equal(tt.load(file), weights)
        sending.result()


@pytest.mark.parametrize("methods", [(), ("seek",), ("seek", "tell")], ids=str)
@pytest.mark.parametrize("kind", ["safetensors", "zip", "legacy"])
def test_loading_needs_only_a_read_method_that_gives_something(kind, methods):
    content = (
        content_of(tt.save, tt.arange(300))
        if kind == "safetensors"
        else content_of(torch.save, torch.arange(300), _use_new_zipfile_serialization=kind == "zip")
    )
    source = io.BytesIO(b"skipped" + content)
    source.seek(7)
    file = SimpleNamespace(
        read=lambda count: source.read(min(count, 5)),
        **{name: getattr(source, name) for name in methods},
    )
    assert tt.load(file).tolist() == list(range(300))


def test_unbuffered_and_compressed_files_serve_and_stay_open(tmp_path):
    with gzip.open(tmp_path / "packed", "wb") as file:
        tt.save([1], file)
    with gzip.open(tmp_path / "packed") as packed, open(tmp_path / "raw", "w+b", 0) as raw:
        tt.save(tt.load(packed), raw)
        raw.seek(0)
        assert tt.load(raw) == [1]
        assert not raw.closed
