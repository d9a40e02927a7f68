"""A GPU checks indices without waiting. A bad one raises before any value can be read."""

import copy
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import typedtensor as tt
import typedtensor.nn.functional as F
from tests.cuda.test_training import OPTIMIZERS
from typedtensor import nn


def spoilt(device):
    """A vector of two elements that a bad index has gone into."""
    return tt.ones(3, device=device)[tt.tensor([0, 7], device=device)]


@pytest.mark.parametrize("bad", [3, -4, 2**40])
@pytest.mark.parametrize(
    "code",
    [
        "x[i]",
        "x[:, i]",
        "x[i * 0, i]",
        "x[i.cpu()]",
        "x[i.tolist()]",
        "x[x[0] > 0][:, None, i]",
        "x.take_along_dim(i[None], 1)",
        "x.index_copy_(0, i, x[:2] * 2)",
        "x.scatter_add_(1, i[None], x * 2)",
        "x.__setitem__(i, 5)",
        "x.__setitem__((slice(None), i), x[:, :2] * 2)",
        "x.index_put_((i,), x[:2], accumulate=True)",
        "x.index_select(1, i)",
        "x.index_add_(0, i, x[:2])",
        "x.index_fill_(1, i, 5)",
        "x.gather(0, i[None])",
        "x.scatter_(1, i[None], 5)",
        "x.scatter_(1, i[None], 5, reduce='multiply')",
        "x.scatter_reduce_(1, i[None], x * 5, 'amax')",
        "x.scatter_reduce_(1, i[None], x * 5, 'mean')",
        "x[0].take(i)",
        "F.embedding(i, x)",
        "F.embedding(i, x.double())",
        "F.embedding(i, x.requires_grad_()).sum().backward()",
        "F.cross_entropy(x[:2], i)",
        "F.cross_entropy(x.requires_grad_()[:2], i).backward()",
        "F.nll_loss(x[:2], i)",
        "F.one_hot(i, 3)",
    ],
)
def test_a_bad_index_is_the_same_complaint_and_writes_nothing(code, bad, gpu):
    def refusal(device):
        x, i = tt.ones(3, 3, device=device), tt.tensor([0, bad], device=device)
        with pytest.raises(IndexError) as caught:
            eval(f"{code}, x.tolist()", {"F": F, "x": x, "i": i})
        assert x.tolist() == [[1] * 3] * 3
        return caught.value

    late, prompt = refusal(gpu), refusal("cpu")
    assert isinstance(late, type(prompt))
    assert str(late).startswith(f"an op at <string>:1 {prompt.args[0]}\n")


@pytest.mark.parametrize(
    "code",
    [
        "y[0].item()",
        "float(y[0])",
        "bool(y[0])",
        "[1, 2][y[0].long()]",
        "y.tolist()",
        "y.cpu()",
        "y.numpy(force=True)",
        "tt.zeros(2).copy_(y)",
        "repr(y)",
        "f'{y[0]:.2f}'",
        "y.equal(y)",
        "y.allclose(y)",
        "1 in y",
        "y.__dlpack__()",
        "y.data_ptr()",
        "pickle.dumps(y)",
        "tt.save({'y': y}, path)",
        "tt.cuda.synchronize()",
        # Sizes and positions that the data decides.
        "y.nonzero()",
        "tt.where(y > 0)",
        "y[y > 0]",
        "y.view(2, 1)[y > 0, :1]",
        "y.masked_select(y > 0)",
        "y.unique()",
        "y.unique_consecutive()",
        "y.long().bincount()",
        "y.repeat_interleave(y.long())",
        "F.one_hot(y.long())",
        "tt.arange(3)[y[0].long()]",
        "tt.arange(3).tensor_split(y.long())",
        "tt.arange(y[0])",
        "tt.tensor([y[0], y[1]])",
    ],
)
def test_nothing_can_be_read_before_the_error(code, gpu, tmp_path):
    names = {"tt": tt, "F": F, "pickle": pickle, "path": tmp_path / "y.safetensors"}
    y = spoilt(gpu)
    with pytest.raises(IndexError, match=r"an op at .*test_bad_indices.py:\d+ got 7"):
        eval(code, names | {"y": y})
    assert not list(tmp_path.iterdir())
    assert tt.ones(3, device=gpu)[tt.tensor([2], device=gpu)].tolist() == [1]


def test_a_result_does_not_escape_through_another_gpu(stand_in):
    y = spoilt("cuda:1")
    assert tt.ones(1, device="cuda:0").item() == 1
    with pytest.raises(IndexError, match="cuda:1 found"):
        y.to("cuda:0")


def test_an_empty_dim_refuses_at_once(gpu):
    with pytest.raises(IndexError, match="out of range for a dim of size 0"):
        tt.ones(0, 2, device=gpu)[tt.tensor([0], device=gpu)]


def test_the_first_bad_index_is_the_one_reported(gpu):
    y = spoilt(gpu)[tt.tensor([9], device=gpu)]
    with pytest.raises(IndexError, match="got 7"):
        y.item()


def test_a_reader_and_the_thread_at_fault_are_both_told(gpu):
    y = spoilt(gpu)
    with ThreadPoolExecutor(1) as pool:
        assert isinstance(pool.submit(y.tolist).exception(), IndexError)
        assert pool.submit(lambda: tt.ones(1, device=gpu).item()).result() == 1
    with pytest.raises(IndexError):
        y.tolist()


def test_a_fault_outlives_its_thread(gpu):
    results = []
    thread = threading.Thread(target=lambda: results.append(spoilt(gpu)))
    thread.start()
    thread.join()
    with pytest.raises(IndexError):
        results[0].tolist()


@pytest.mark.parametrize("dtype", [tt.float32, tt.float64], ids=lambda dtype: dtype.name)
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_no_step_changes_a_parameter_after_a_bad_label(name, dtype, gpu):
    model = nn.Linear(3, 4, bias=False, device=gpu, dtype=dtype)
    before, optimizer = copy.deepcopy(model), OPTIMIZERS[name](list(model.parameters()))

    def train(*labels):
        for label in labels:
            optimizer.zero_grad()
            x = tt.ones(1, 3, device=gpu, dtype=dtype)
            F.cross_entropy(model(x), tt.tensor([label], device=gpu)).backward()
            optimizer.step()
        return model.weight.equal(before.weight)

    with pytest.raises(IndexError, match="needs labels from 0 to 3, got 4"):
        train(4, 0)
    assert train()
    assert not train(0)


def test_a_bad_label_never_gives_a_loss(gpu):
    loss = F.cross_entropy(tt.ones(1, 2, device=gpu), tt.tensor([2], device=gpu))
    with pytest.raises(IndexError):
        loss.item()
    assert loss.isnan().item()
