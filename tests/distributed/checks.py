"""What `test_ranks` has every rank do. Each check holds for any number of ranks."""

import contextlib
import copy
import functools
import itertools
import multiprocessing
import pickle
import random
import sys
from pathlib import Path

import numpy as np
import pytest

import typedtensor as tt
import typedtensor.distributed as dist
import typedtensor.nn.functional as F
from typedtensor import nn, optim
from typedtensor._rules.dtypes import DTYPES
from typedtensor.data import DataLoader, TensorDataset
from typedtensor.distributed import DistributedDataParallel, ReduceOp, _group

CHECKS = {}


def check(function):
    CHECKS[function.__name__] = function
    return function


def ranks():
    return range(dist.get_world_size())


def values(tensor):
    return tensor.detach().cpu().to(tt.complex128).numpy()


def assert_close(actual, expected, tolerance=1e-6):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    np.testing.assert_allclose(values(actual), values(expected), rtol=0, atol=tolerance)


def assert_same_everywhere(tensors):
    for tensor in tensors:
        first = tensor.detach().clone()
        dist.broadcast(first, 0)
        assert_close(tensor, first, 0)


def convolutional(*middle):
    return nn.Sequential(nn.Conv2d(2, 4, 3), *middle, nn.Tanh(), nn.Flatten(), nn.Linear(36, 3))


def batch_of(rank, *shape):
    return tt.randn(*shape, generator=tt.Generator().manual_seed(rank))


def assert_averages(model, loss_of, tolerance=1e-6, **options):
    """Compare a backward on each rank with the mean of all ranks' losses in one process."""
    parallel = DistributedDataParallel(model, **options)
    alone = copy.deepcopy(model)
    (sum(loss_of(alone, rank) for rank in ranks()) / len(ranks())).backward()
    loss_of(parallel, dist.get_rank()).backward()
    for ours, expected in zip(model.parameters(), alone.parameters(), strict=True):
        assert (ours.grad is None) == (expected.grad is None)
        if ours.grad is not None:
            assert ours.grad.device == ours.device
            assert_close(ours.grad, expected.grad, tolerance)
            assert_same_everywhere([ours.grad])
    return parallel


@check
def gradients_flow_through_all_reduce():
    x = tt.full((2,), dist.get_rank() + 1.0, requires_grad=True)
    total = dist.nn.all_reduce(x)
    (total * (dist.get_rank() + 1)).sum().backward()
    expected = [sum(rank + 1 for rank in ranks())] * 2
    assert (total.tolist(), x.grad.tolist()) == (expected, expected)


@check
def sync_batch_norm_is_batch_norm_of_all_the_batches():
    tt.manual_seed(0)
    alone = nn.converted(convolutional(nn.BatchNorm2d(4, momentum=None)), tt.float64)
    synced = nn.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(alone))
    # The second rank has three samples, and the third none.
    batches = [batch_of(rank, (1, 3, 0)[rank], 2, 5, 5).double() + rank for rank in ranks()]
    expected = alone(tt.cat(batches))
    (expected.square().sum() / len(ranks())).backward()
    ours = DistributedDataParallel(synced, broadcast_buffers=False)(batches[dist.get_rank()])
    ours.square().sum().backward()
    assert_close(ours, expected.split([len(each) for each in batches])[dist.get_rank()], 1e-12)
    for mine, wanted in zip(synced.parameters(), alone.parameters(), strict=True):
        assert_close(mine.grad, wanted.grad, 1e-12)
    for mine, wanted in zip(synced.buffers(), alone.buffers(), strict=True):
        assert_close(mine, wanted, 1e-12)
    with pytest.raises(tt.ShapeError, match="more than one value for each channel"):
        nn.SyncBatchNorm(2)(tt.ones(int(dist.get_rank() == 0), 2))
    if dist.get_rank() == 0:
        assert_close(synced.eval()(batches[0]), alone.eval()(batches[0]), 1e-12)


@check
def all_reduce_takes_every_dtype_and_op():
    combine = {
        ReduceOp.SUM: tt.add,
        ReduceOp.PRODUCT: tt.mul,
        ReduceOp.MIN: tt.minimum,
        ReduceOp.MAX: tt.maximum,
    }
    for dtype in DTYPES:
        each = [tt.tensor([0, rank, 2 - rank, -rank - 1]).to(dtype) for rank in ranks()]
        if dtype.is_complex:
            each = [tensor * (1 + 2j) for tensor in each]
        for op, function in combine.items():
            if not dtype.is_complex or op in (ReduceOp.SUM, ReduceOp.PRODUCT):
                ours = each[dist.get_rank()].clone()
                dist.all_reduce(ours, op)
                assert_close(ours, functools.reduce(function, each), 0)


@check
def all_reduce_keeps_nans_and_does_not_overflow_a_mean():
    for op in (ReduceOp.MIN, ReduceOp.MAX):
        ours = tt.ones(len(ranks()))
        ours[dist.get_rank()] = float("nan")
        dist.all_reduce(ours, op)
        assert ours.isnan().all()
    large = tt.full((), 60000, dtype=tt.float16)
    dist.all_reduce(large, ReduceOp.AVG)
    assert large.item() == 60000


@check
def collectives_write_through_views_of_any_layout():
    rank, last = dist.get_rank(), ranks()[-1]
    grid = tt.arange(24.0).view(4, 6)
    base = (grid + rank).T.contiguous().T if rank else grid.clone()
    dist.all_reduce(base[:, ::2], ReduceOp.MAX)
    assert_close(base, grid + tt.tensor([last, rank] * 3), 0)
    for dtype in DTYPES:
        ours = (grid * rank).to(dtype).T
        dist.broadcast(ours, last)
        assert_close(ours, (grid * last).to(dtype).T, 0)
    dist.all_reduce(tt.zeros(0, 3))
    dist.broadcast(tt.zeros(0, 3), 0)


@check
def a_large_tensor_goes_in_pieces():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_group, "_LARGEST_MESSAGE", 24)
        summed, sent = tt.arange(11), tt.arange(11) + dist.get_rank()
        dist.all_reduce(summed)
        dist.broadcast(sent, 0)
    assert_close(summed, tt.arange(11) * len(ranks()), 0)
    assert_close(sent, tt.arange(11), 0)


@check
def a_graph_notices_that_what_it_saved_was_reduced():
    weight = tt.ones(2, requires_grad=True)
    loss = (weight * weight).sum()
    dist.all_reduce(weight)
    assert weight.is_leaf
    with pytest.raises(RuntimeError, match="changed in place"):
        loss.backward()


@check
def bad_arguments_are_refused():
    with pytest.raises(tt.DTypeError, match=r"all_reduce needs a floating .* got Int64"):
        dist.all_reduce(tt.arange(2), ReduceOp.AVG)
    with pytest.raises(tt.DTypeError, match="all_reduce needs a real tensor for MAX"):
        dist.all_reduce(tt.ones(2, dtype=tt.complex64), ReduceOp.MAX)
    with pytest.raises(TypeError, match="needs a ReduceOp"):
        dist.all_reduce(tt.ones(2), "sum")
    with pytest.raises(TypeError, match="needs a tensor, got float"):
        dist.all_reduce(1.0)
    with pytest.raises(RuntimeError, match="all_reduce cannot write into a tensor that has"):
        dist.all_reduce(tt.ones(1).expand(3))
    with pytest.raises(ValueError, match="needs a src from 0"):
        dist.broadcast(tt.ones(2), len(ranks()))
    with pytest.raises(TypeError, match="needs a module"):
        DistributedDataParallel(print)
    with pytest.raises(ValueError, match="bucket_cap_mb must be positive"):
        DistributedDataParallel(nn.Linear(1, 1), bucket_cap_mb=0)


@check
def the_starting_state_is_rank_zeros():
    def build(seed):
        tt.manual_seed(seed)
        model = convolutional(nn.BatchNorm2d(4))
        model[0].bias.requires_grad_(False)
        model.scratch = nn.Buffer(tt.rand(3) > 0.5, persistent=False)
        model[1].running_mean.normal_()
        model[1].num_batches_tracked.fill_(seed)
        return model

    model, first = build(dist.get_rank()), build(0)
    parallel = DistributedDataParallel(model)
    assert parallel.module is model
    assert list(parallel.state_dict()) == [f"module.{key}" for key in model.state_dict()]
    for kind in (nn.Module.parameters, nn.Module.buffers):
        for ours, expected in zip(kind(model), kind(first), strict=True):
            assert_close(ours, expected, 0)


@check
def shares_of_a_batch_train_as_the_whole_does():
    images, labels = batch_of(0, 20, 12, 2, 5, 5), tt.arange(12) % 3
    model = convolutional()
    parallel, alone = DistributedDataParallel(model), copy.deepcopy(model)
    start = model[0].weight.detach().clone()
    share = slice(dist.get_rank(), None, len(ranks()))
    for each, rows in [(parallel, share), (alone, slice(None))]:
        optimizer = optim.SGD(each.parameters(), lr=0.1, momentum=0.9)
        for batch in images:
            optimizer.zero_grad()
            F.cross_entropy(each(batch[rows]), labels[rows]).backward()
            optimizer.step()
    assert (model[0].weight - start).abs().max() > 0.05
    for ours, expected in zip(model.parameters(), alone.parameters(), strict=True):
        assert_close(ours, expected, 1e-5)
    assert_same_everywhere(model.parameters())


class Scales(nn.Module):
    def __init__(self, *tensors):
        super().__init__()
        self.weights = nn.ParameterList(map(nn.Parameter, tensors))

    def forward(self, rank, used=None):
        weights = self.weights if used is None else [self.weights[index] for index in used]
        # Multiples of six, so that every mean is exact in every dtype.
        ramps = [(tt.arange(each.numel()) % 7 + rank).view(each.shape) * 6 for each in weights]
        terms = [each * ramp.to(each.device) for each, ramp in zip(weights, ramps, strict=True)]
        return sum(term.sum().to(tt.complex128).real for term in terms)


@check
def gradients_of_every_dtype_and_layout_are_averaged_in_buckets_of_any_size():
    dtypes = [each for each in DTYPES if each.is_floating_point or each.is_complex]
    for megabytes in (25, 1e-4, 1e-9):
        tensors = [tt.ones(shape, dtype=each) for shape in [(5,), (), (0, 2)] for each in dtypes]
        tensors += [tt.ones(3, 4).T, tt.ones(4, 6)[:, ::2]]
        image = tt.ones(2, 3, 4, 5)
        tensors.append(image if dist.get_rank() else image.to(memory_format=tt.channels_last))
        model = Scales(*tensors)
        DistributedDataParallel(model, bucket_cap_mb=megabytes)(dist.get_rank()).backward()
        for each in model.parameters():
            ramp = (tt.arange(each.numel()) % 7).view(each.shape) * 6 + 3 * ranks()[-1]
            assert_close(each.grad, ramp.to(each.dtype), 0)
        assert model.weights[-1].grad.stride() == model.weights[-1].stride()


@check
def unused_parameters_count_as_zero_or_get_no_gradient():
    model = Scales(*tt.ones(5, 3).clone())
    parallel = assert_averages(model, lambda model, rank: model(rank, [rank]))
    assert model.weights[4].grad is None
    kept = model.weights[0].grad = tt.full((3,), 1.0 + dist.get_rank())
    parallel(0, [4]).backward()
    assert model.weights[0].grad is kept
    assert kept.tolist() == [1 + dist.get_rank()] * 3


@check
def tied_weights_are_averaged_once():
    model = nn.Sequential(nn.Linear(3, 3), nn.Tanh(), nn.Linear(3, 3))
    model[2].weight = model[0].weight
    assert_averages(model, lambda model, rank: model(batch_of(rank, 2, 3)).square().mean())


@check
def no_sync_accumulates_until_the_next_backward():
    rank, model = dist.get_rank(), Scales(tt.ones(1), tt.ones(1))
    parallel = DistributedDataParallel(model)
    with parallel.no_sync():
        with parallel.no_sync():
            pass
        for _ in range(rank + 1):  # the ranks need not even do it equally often
            parallel(1, [0]).backward()
    assert model.weights[0].grad.item() == 6 * (rank + 1)
    parallel(rank, [1]).backward()
    assert model.weights[0].grad.item() == 3 * (len(ranks()) + 1)
    assert model.weights[1].grad.item() == 3 * ranks()[-1]
    parallel(rank, [1]).backward()
    assert model.weights[1].grad.item() == 6 * ranks()[-1]


@check
def parameters_may_be_thawed_and_models_wrapped_again():
    model = Scales(tt.ones(1)).requires_grad_(False)
    DistributedDataParallel(model)
    parallel = DistributedDataParallel(model)
    model.requires_grad_()
    parallel(dist.get_rank()).backward()
    assert model.weights[0].grad.item() == 3 * ranks()[-1]
    model.zero_grad()
    again = DistributedDataParallel(model)
    with again.no_sync():
        again(dist.get_rank()).backward()
    assert model.weights[0].grad.item() == 6 * dist.get_rank()


@check
def a_parameter_thawed_behind_the_wrappers_back_is_averaged():
    model = Scales(tt.ones(1), tt.ones(1))
    model.weights[0].requires_grad_(False)
    DistributedDataParallel(model)
    model.requires_grad_()(dist.get_rank()).backward()
    assert [each.grad.item() for each in model.weights] == [3 * ranks()[-1]] * 2


@check
def a_model_that_was_wholly_frozen_or_replaced_is_averaged_through_module():
    rank, mean = dist.get_rank(), 3 * ranks()[-1]
    model = Scales(tt.ones(1)).requires_grad_(False)
    parallel = DistributedDataParallel(model)
    model.requires_grad_()
    with parallel.no_sync():
        model(rank).backward()
    assert model.weights[0].grad.item() == 6 * rank
    model(rank).backward()
    assert model.weights[0].grad.item() == 2 * mean
    model.weights[0] = nn.Parameter(tt.zeros(1))
    model.weights.append(nn.Parameter(tt.ones(1)))
    for index in range(2):
        model(rank, [index]).backward()
    assert [each.grad.item() for each in model.weights] == [mean, mean]


@check
def new_parameters_that_differ_are_refused_until_the_model_is_wrapped_again():
    rank, model = dist.get_rank(), Scales(tt.ones(1), tt.ones(1))
    parallel = DistributedDataParallel(model)
    if rank == ranks()[-1]:
        model.weights[1] = nn.Parameter(tt.zeros(1))
    for _ in ranks()[1:]:
        with pytest.raises(RuntimeError, match=r"different values for weights\.1, which"):
            parallel(rank).backward()
    model.zero_grad()
    DistributedDataParallel(model)(rank).backward()
    assert_same_everywhere(model.parameters())
    assert model.weights[1].grad.item() == 3 * ranks()[-1]


@check
def a_copy_of_the_wrapper_averages_its_own_gradients():
    parallel = DistributedDataParallel(Scales(tt.ones(1)))
    for twin in (copy.deepcopy(parallel), pickle.loads(pickle.dumps(parallel))):
        twin(dist.get_rank()).backward()
        assert twin.module.weights[0].grad.item() == 3 * ranks()[-1]
    assert parallel.module.weights[0].grad is None


@check
def a_rank_keeps_what_it_is_told_to_keep():
    rank = dist.get_rank()
    model = Scales(*tt.full((2, 1), float(rank)))
    model.mark, model._ddp_params_and_buffers_to_ignore = nn.Buffer(tt.tensor(rank)), ["weights.1"]
    parallel = DistributedDataParallel(model, broadcast_buffers=False)
    assert [each.item() for each in (*model.weights, model.mark)] == [0, rank, rank]
    parallel.require_backward_grad_sync, parallel.broadcast_buffers = False, True
    parallel(rank).backward()
    assert (model.weights[0].grad.item(), model.mark.item()) == (6 * rank, rank)
    parallel.require_backward_grad_sync = True
    parallel(rank).backward()
    assert [each.grad.item() for each in model.weights] == [6 * ranks()[-1], 12 * rank]
    assert model.mark.item() == 0


@check
def clipping_after_uneven_accumulation_trains_as_one_process_does():
    model = Branches()
    parallel, alone = DistributedDataParallel(model), copy.deepcopy(model)
    optimizer = optim.AdamW([*model.parameters(), *alone.parameters()], lr=0.01)
    for step in range(5):
        optimizer.zero_grad()
        for rank, last in itertools.product(ranks(), (False, True)):
            arguments = batch_of(step + last, 1 + rank, 3), rank * last + step
            (alone(*arguments).square() / len(ranks())).backward()
            if rank == dist.get_rank():
                with contextlib.nullcontext() if last else parallel.no_sync():
                    parallel(*arguments).square().backward()
        for each in (model, alone):
            nn.utils.clip_grad_norm_(each.parameters(), 0.01)
        optimizer.step()
    for ours, expected in zip(model.parameters(), alone.parameters(), strict=True):
        assert_close(ours, expected, 1e-5)
    assert_same_everywhere(model.parameters())


@check
def a_gradient_penalty_and_a_hook_are_averaged():
    def loss_of(model, rank):
        points = batch_of(rank, 4, 3).requires_grad_()
        (slope,) = tt.autograd.grad(model(points).sum(), points, create_graph=True)
        return slope.square().mean() + model(points).mean()

    assert_averages(nn.Sequential(nn.Linear(3, 3), nn.Tanh(), nn.Linear(3, 1)), loss_of)
    parallel = DistributedDataParallel(Scales(tt.ones(1)))
    parallel.module.weights[0].register_hook(lambda grad: grad * 2)
    parallel(dist.get_rank()).backward()
    assert parallel.module.weights[0].grad.item() == 6 * ranks()[-1]


@check
def one_backward_serves_two_models():
    models = [DistributedDataParallel(Scales(tt.ones(1))) for _ in range(2)]
    (models[0](dist.get_rank()) + 2 * models[1](dist.get_rank())).backward()
    means = [each.module.weights[0].grad.item() for each in models]
    assert means == [3 * ranks()[-1], 6 * ranks()[-1]]


@check
def buffers_follow_rank_zero_and_one_rank_may_evaluate_alone():
    for shares in (True, False):
        model = convolutional(nn.BatchNorm2d(4))
        model.constant = nn.Buffer(tt.ones(1).expand(3))
        parallel = DistributedDataParallel(model, broadcast_buffers=shares)
        alone = copy.deepcopy(model)
        loss = (parallel(batch_of(dist.get_rank(), 4, 2, 5, 5)) * model.constant).sum()
        loss.backward(retain_graph=True)
        loss.backward()
        alone(batch_of(0 if shares else dist.get_rank(), 4, 2, 5, 5))
        assert_close(model[1].running_var, alone[1].running_var, 0)
        if dist.get_rank() == 0:
            output = parallel.eval()(tt.ones(1, 2, 5, 5))
            tt.autograd.grad(output.sum(), model[0].weight)
        dist.barrier()


@check
def gpu_tensors_go_through_the_host():
    if tt.cuda.is_available():
        gpus = contextlib.nullcontext()
    else:
        from tests.cuda.standin import in_place_of_cupy

        gpus = in_place_of_cupy()
    with gpus:
        device = tt.device("cuda", dist.get_local_rank() % tt.cuda.device_count())
        ours = tt.full((2, 3), dist.get_rank(), dtype=tt.bfloat16, device=device).T
        dist.all_reduce(ours)
        assert ours.tolist() == [[sum(ranks())] * 2] * 3
        model = Branches().to(device)
        assert_averages(model, lambda model, rank: model(batch_of(rank, 4, 3).to(device), rank))


class Branches(nn.Module):
    def __init__(self):
        super().__init__()
        self.branches = nn.ModuleList([nn.Linear(3, 2), nn.Linear(3, 2)])

    def forward(self, x, rank):
        return self.branches[rank % 2](x).mean()


class Noisy:
    def __len__(self):
        return 24

    def __getitem__(self, index):
        return index, tt.rand(3)


@check
def workers_load_each_ranks_share():
    parallel = DistributedDataParallel(nn.Linear(3, 1))
    sampler, seen = dist.DistributedSampler(Noisy()), tt.zeros(24, dtype=tt.int64)
    loader = DataLoader(Noisy(), 4, sampler=sampler, num_workers=2, multiprocessing_context="fork")
    for epoch in range(2):
        sampler.set_epoch(epoch)
        for indices, points in loader:
            parallel(points).sum().backward()
            seen[indices] += 1
    dist.all_reduce(seen)
    assert seen.tolist() == [2] * 24
    assert_same_everywhere([parallel.module.weight.grad])


@check
def a_checkpoint_resumes_every_rank_exactly():
    path, rank = FOLDER / "run.safetensors", dist.get_rank()

    def run(seed, stop=None):
        tt.manual_seed(seed + rank)
        random.seed(seed + rank)
        model = convolutional(nn.BatchNorm2d(4), nn.Dropout(0.5))
        parallel = DistributedDataParallel(model)
        optimizer, dataset = optim.Adam(model.parameters()), TensorDataset(batch_of(0, 24, 2, 5, 5))
        sampler = dist.DistributedSampler(dataset)
        parts = {"loader": DataLoader(dataset, 2, sampler=sampler), "losses": []}
        parts["ema"], step = optim.Ema(model), 0
        if seed:  # only rank 0 needs to see the file
            step = dist.load_training(
                FOLDER / "absent" if rank else path, model, optimizer, **parts
            )
        for epoch in range(parts["loader"].epoch, 2):
            sampler.set_epoch(epoch)
            for (images,) in parts["loader"]:
                loss = parallel(images + random.random()).square().mean()
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                parts["ema"].update()
                parts["losses"].append(loss.item())
                if (step := step + 1) == stop:
                    dist.save_training(path, parallel, optimizer, step=step, **parts)
        with parts["ema"].averaged():
            return parts["losses"], [each.tolist() for each in model.state_dict().values()]

    assert run(seed=0, stop=3) == run(seed=100)
    assert [each.name for each in FOLDER.iterdir()] == [path.name]
    fresh = convolutional(nn.BatchNorm2d(4), nn.Dropout(0.5))
    assert tt.load_training(path, fresh, strict=False) == 3


@check
def every_rank_hears_that_a_checkpoint_failed():
    model, path = nn.Linear(2, 2), FOLDER / "small.safetensors"
    with pytest.raises(FileNotFoundError, match=r"small\.safetensors"):
        dist.load_training(path, model)
    with pytest.raises(FileNotFoundError, match="absent"):
        dist.save_training(FOLDER / "absent" / "file", model)
    with pytest.raises(TypeError, match="cannot save the object"):
        dist.save_training(path, model, notes=[object()] * (dist.get_rank() == ranks()[-1]))
    dist.save_training(path, model, notes=[1])
    notes, state = [2], tt.manual_seed(7).get_state()
    with pytest.raises(ValueError, match=r"small\.safetensors: it also has notes"):
        dist.load_training(path, model)
    assert tt.equal(tt.get_rng_state(), state)
    with pytest.raises(RuntimeError, match="does not fit"):
        dist.load_training(path, nn.Linear(2, 3), notes=notes)
    assert notes == [2]
    assert dist.load_training(path, model, strict=False) == 0


@check
def ranks_that_disagree_all_raise_and_can_go_on():
    if len(ranks()) == 1:
        return
    odd = dist.get_rank() == 1
    with pytest.raises(RuntimeError, match=r"rank 0 has weight as Float32 of shape \(2, 2\), but"):
        DistributedDataParallel(nn.Linear(2, 2 + odd))
    with pytest.raises(RuntimeError, match=r"has bias as .* but rank 1 has nothing more"):
        DistributedDataParallel(nn.Linear(2, 2, bias=not odd))
    with pytest.raises(RuntimeError, match=r"rank 0 has Float32 .* but rank 1 has Int32"):
        dist.all_reduce(tt.ones(2, dtype=tt.int32 if odd else tt.float32))
    with pytest.raises(RuntimeError, match="rank 0 has src=0, but rank 1 has src=1"):
        dist.broadcast(tt.ones(2), int(odd))
    first, second = (DistributedDataParallel(Scales(tt.ones(1))) for _ in range(2))
    with pytest.raises(RuntimeError, match=r"rank 0 has model \d+, but rank 1 has model"):
        (second if odd else first)(0).backward()
    with pytest.raises(RuntimeError, match="rank 0 is in barrier, but rank 1 is averaging grad"):
        first(0).backward() if odd else dist.barrier()
    with pytest.raises(RuntimeError, match="cannot average gradients that have a history"):
        first(1).square().backward(create_graph=True)

    def in_a_child():
        with pytest.raises(RuntimeError, match="this is a child of one"):
            dist.barrier()

    child = multiprocessing.get_context("fork").Process(target=in_a_child)
    child.start()
    child.join()
    assert child.exitcode == 0
    dist.barrier()


if __name__ == "__main__":
    FOLDER = Path(sys.argv[1])
    dist.init_process_group()
    for name, function in CHECKS.items():
        tt.manual_seed(dist.get_rank())
        function()
        dist.barrier()
        if dist.get_rank() == 0:
            print(name, flush=True)
