import gzip
import hashlib
import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

import typedtensor as tt
from tests.support.checker import ROOT
from tests.support.idx import idx_bytes, write_mnist
from typedtensor.vision.datasets import MNIST, FashionMNIST

IMAGES, LABELS = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"


@pytest.mark.parametrize("gzipped", [False, True])
@pytest.mark.parametrize(("cls", "within"), [(MNIST, ""), (FashionMNIST, "FashionMNIST/raw")])
def test_both_splits_are_read(tmp_path, cls, within, gzipped):
    arrays = write_mnist(tmp_path / within, gzipped=gzipped)
    for split, data in [("train", cls(tmp_path)), ("t10k", cls(str(tmp_path), train=False))]:
        assert (data.images.dtype, data.labels.dtype) == (tt.uint8, tt.int64)
        np.testing.assert_array_equal(data.images.numpy(), arrays[f"{split}-images-idx3-ubyte"])
        np.testing.assert_array_equal(data.labels.numpy(), arrays[f"{split}-labels-idx1-ubyte"])


def test_items_are_copies_and_pass_through_the_transforms(tmp_path):
    arrays = write_mnist(tmp_path)
    items = list(MNIST(tmp_path))
    assert [label for _, label in items] == arrays[LABELS].tolist()
    np.testing.assert_array_equal(items[3][0].numpy(), arrays[IMAGES][3:4], strict=True)

    data = MNIST(tmp_path, transform=lambda image: image.zero_(), target_transform=str)
    image, label = data[-1]
    assert (len(data), image.sum().item(), label) == (12, 0, str(arrays[LABELS][-1]))
    np.testing.assert_array_equal(data.images.numpy(), arrays[IMAGES])


def test_data_and_targets_can_be_replaced(tmp_path):
    arrays, data = write_mnist(tmp_path), MNIST(tmp_path)
    data.data, data.targets = data.data[2:4], tt.tensor([7, 8])
    assert [label for _, label in data] == [7, 8]
    np.testing.assert_array_equal(data[0][0].numpy(), arrays[IMAGES][2:3])


def test_a_subclass_with_files_of_its_own_does_not_read_those_of_mnist(tmp_path):
    class Letters(MNIST):
        resources = ()

    class Augmented(MNIST):
        pass

    write_mnist(tmp_path / "MNIST/raw")
    assert len(Augmented(tmp_path)) == 12
    with pytest.raises(FileNotFoundError, match="Letters"):
        Letters(tmp_path)


def flipped(content, position):
    return content[:position] + bytes([content[position] ^ 0xFF]) + content[position + 1 :]


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        (IMAGES, lambda good: b"", "not an IDX file"),
        (IMAGES, lambda good: b"<html>Not found</html>", "not an IDX file.*<html>"),
        (IMAGES, lambda good: good[:3], "not an IDX file"),
        (IMAGES, lambda good: b"\0\0\x0d" + good[3:], "not an IDX file of bytes"),
        (IMAGES, lambda good: good[:10], "ends inside its header"),
        (IMAGES, lambda good: good[:-1], "takes 9408 bytes, but it has 9407"),
        (IMAGES, lambda good: good + b"\0", "takes 9408 bytes, but it has 9409"),
        (IMAGES, lambda good: flipped(good, 4), "is damaged: its shape"),
        (IMAGES, lambda good: gzip.compress(good)[:-100], "is damaged"),
        (IMAGES, lambda good: flipped(gzip.compress(good), 10), "is damaged"),
        (IMAGES, lambda good: flipped(gzip.compress(good), 500), "is damaged"),
        (IMAGES, lambda good: idx_bytes(np.zeros((12, 32, 32), np.uint8)), r"\(N, 28, 28\)"),
        (IMAGES, lambda good: idx_bytes(np.zeros((0, 28, 28), np.uint8)), "holds no items"),
        (LABELS, lambda good: idx_bytes(np.zeros((), np.uint8)), r"shape \(N,\)"),
        (LABELS, lambda good: idx_bytes(np.zeros(11, np.uint8)), "12 images, but .* 11 labels"),
        (LABELS, lambda good: good[:-1] + b"\x0a", "label 10, but the classes are 0 to 9"),
    ],
)
def test_a_damaged_file_is_refused_by_name(tmp_path, name, damage, message):
    write_mnist(tmp_path)
    (tmp_path / name).write_bytes(damage((tmp_path / name).read_bytes()))
    with pytest.raises(ValueError, match=message) as caught:
        MNIST(tmp_path)
    assert str(tmp_path / name) in str(caught.value)


def test_a_missing_file_is_named(tmp_path):
    write_mnist(tmp_path)
    (tmp_path / LABELS).unlink()
    with pytest.raises(FileNotFoundError, match=f"found no {LABELS} or {LABELS}.gz in"):
        MNIST(tmp_path)


def test_pillow_is_not_needed(tmp_path):
    write_mnist(tmp_path)
    program = (
        "import sys; sys.modules['PIL'] = None\n"
        "from typedtensor.vision.datasets import MNIST\n"
        "print(MNIST(sys.argv[1])[0][0].shape)"
    )
    output = subprocess.check_output([sys.executable, "-c", program, tmp_path], cwd=ROOT, text=True)
    assert output == "(1, 28, 28)\n"


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A folder that a local server offers as MNIST's second mirror. The first has nothing."""
    folder = tmp_path / "served"
    write_mnist(folder / "mirror", gzipped=True)
    checksums = {
        path.stem: hashlib.md5(path.read_bytes()).hexdigest() for path in folder.glob("mirror/*")
    }
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
    ) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(MNIST, "mirrors", [f"{address}/empty/", f"{address}/mirror/"])
        monkeypatch.setattr(MNIST, "resources", [(f"{n}.gz", md5) for n, md5 in checksums.items()])
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield folder / "mirror"
        server.shutdown()


def test_a_download_happens_only_when_asked_and_only_once(tmp_path, served):
    root = tmp_path / "root"
    with pytest.raises(FileNotFoundError):
        MNIST(root)
    assert len(MNIST(root, download=True)) == 12
    assert {path.name for path in (root / "MNIST/raw").iterdir()} == {
        f"{IMAGES}.gz",
        f"{LABELS}.gz",
    }
    for path in list(served.iterdir()):
        path.unlink()
    assert len(MNIST(root, download=True)) == len(MNIST(root)) == 12


def test_a_download_with_the_wrong_checksum_leaves_nothing(tmp_path, served):
    (served / f"{IMAGES}.gz").write_bytes((served / f"{IMAGES}.gz").read_bytes()[:-1])
    with pytest.raises(OSError, match=r"(?s)could not download train-images.*404.*MD5 checksum"):
        MNIST(tmp_path / "root", download=True)
    assert not list((tmp_path / "root/MNIST/raw").iterdir())
