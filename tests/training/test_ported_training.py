"""What training scripts and other people's optimizers ask for, held to PyTorch."""

import copy
import importlib
import io
import pickle

import numpy as np
import pytest
import torch

import typedtensor as tt
import typedtensor.nn.modules.module
from typedtensor.optim.optimizer import required


def on_both(program):
    ours, theirs = program(tt), program(torch)
    np.testing.assert_equal(ours, theirs)
    return ours


def weight(library):
    parameter = library.tensor([1.0, -2.0], requires_grad=True)
    parameter.grad = library.tensor([0.5, 0.25])
    return parameter


def test_an_optimizers_hooks_run_in_pytorchs_order():
    def program(library):
        everywhere, seen = importlib.import_module(f"{library.__name__}.optim.optimizer"), []
        optimizer = library.optim.AdamW([weight(library)])

        def noting(name):
            return lambda *args: seen.append((name, len(args)))

        optimizer.register_step_pre_hook(lambda _, args, kwargs: (args, {"closure": lambda: 7}))
        for name in ("step", "state_dict", "load_state_dict"):
            getattr(optimizer, f"register_{name}_pre_hook")(noting(f"before {name}"))
            getattr(optimizer, f"register_{name}_post_hook")(noting(f"after {name}"))
        optimizer.register_state_dict_post_hook(lambda _, state: state | {"extra": 1})
        optimizer.register_load_state_dict_pre_hook(lambda _, state: seen.append(state["extra"]))
        with (
            everywhere.register_optimizer_step_pre_hook(noting("first")),
            everywhere.register_optimizer_step_post_hook(noting("last")),
        ):
            seen.append(optimizer.step())
        optimizer.load_state_dict(optimizer.state_dict())
        pickle.loads(pickle.dumps(optimizer)).step()
        return seen

    assert len(on_both(program)) == 10


def test_a_subclass_runs_a_hook_once():
    class Twice(tt.optim.SGD):
        def step(self, closure=None):
            super().step()
            super().step()

    optimizer, seen = Twice([weight(tt)]), []
    optimizer.register_step_post_hook(lambda *_: seen.append(1))
    optimizer.step()
    assert seen == [1]


def test_hooks_for_every_module_run_before_its_own():
    def program(library):
        hooks, seen = library.nn.modules.module, []
        model = library.nn.Sequential(library.nn.ReLU(), library.nn.Tanh())
        model[0].register_forward_hook(lambda *_: seen.append("own"))

        def noting(event):
            return lambda module, *_: seen.append((event, type(module).__name__))

        with (
            hooks.register_module_forward_pre_hook(noting("before")),
            hooks.register_module_forward_hook(noting("after")),
            hooks.register_module_full_backward_pre_hook(noting("entering")),
            hooks.register_module_full_backward_hook(noting("leaving")),
        ):
            model(weight(library)).sum().backward()
        model(weight(library))
        return seen

    assert len(on_both(program)) == 14


@pytest.mark.parametrize("name", ["SGD", "AdamW", "RMSprop", "Adafactor"])
def test_a_rate_in_a_tensor_is_read_at_each_step(name):
    def program(library):
        parameter, lr = weight(library), library.tensor(0.5)
        optimizer = getattr(library.optim, name)([parameter], lr=lr)
        scheduler = library.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)
        optimizer.step()
        scheduler.step()
        assert lr.item() == 0.25
        lr.fill_(0.125)
        optimizer.step()
        optimizer.load_state_dict(copy.deepcopy(optimizer.state_dict()))
        optimizer.step()
        return parameter.tolist()

    np.testing.assert_allclose(program(tt), program(torch), rtol=1e-5)
    with pytest.raises(ValueError, match="lr must be one number"):
        getattr(tt.optim, name)([weight(tt)], lr=tt.ones(2))


def test_a_count_of_steps_has_item_before_and_after_saving():
    parameter, file = weight(tt), io.BytesIO()
    optimizer = tt.optim.Adam([parameter], capturable=True)
    optimizer.step()
    assert optimizer.state_dict()["state"][0]["step"].item() == 1
    tt.save(optimizer.state_dict(), file)
    saved = tt.load(io.BytesIO(file.getvalue()))
    assert type(saved["state"][0]["step"]) is int
    optimizer.load_state_dict(saved)
    assert optimizer.state[parameter]["step"].item() == 1


def test_a_required_option_must_be_given():
    tt.optim.Optimizer([{"params": [weight(tt)], "lr": 1}], {"lr": required})
    with pytest.raises(ValueError, match="needs a value for lr"):
        tt.optim.Optimizer([weight(tt)], {"lr": required})


def test_an_op_writes_into_out():
    def program(library):
        x, top = library.tensor([[1.0, 5.0], [4.0, 2.0]]), library.full((2, 2), 3.0)
        assert library.max(top, x, out=top) is top
        library.add(x, top, alpha=2, out=x)
        pair = library.zeros(2), library.zeros(2, dtype=library.int64)
        assert library.max(x, 1, out=pair).indices is pair[1]
        return [each.tolist() for each in (x, top, *pair, library.neg(x, out=None))]

    on_both(program)
    with pytest.raises(tt.ShapeError, match=r"add needs out of shape \(2,\), got \(3, 2\)"):
        tt.add(tt.ones(2), 1, out=tt.ones(3, 2))
    with pytest.raises(tt.DTypeError, match="add needs out of Float32, got Float64"):
        tt.add(tt.ones(2), 1, out=tt.ones(2).double())


@pytest.mark.filterwarnings("ignore:This overload of")
def test_a_factor_may_come_before_the_tensors():
    def program(library):
        x, y = library.ones(2), library.tensor([2.0, 4.0])
        return x.add_(3, y).addcmul_(2, y, y).addcdiv_(4, y, y).sub(2, y).tolist()

    on_both(program)
    with pytest.raises(TypeError, match="positional"):
        tt.ones(2).add(1, 2)


def test_batched_gradients():
    def program(library):
        x, unused = weight(library), weight(library)
        rows = library.autograd.grad(
            x.cumsum(0) + x * x,
            (x, unused),
            library.eye(2),
            is_grads_batched=True,
            allow_unused=True,
        )
        return rows[0].tolist(), rows[1]

    on_both(program)
    with pytest.raises(RuntimeError, match="needs a batch of gradients for each output"):
        tt.autograd.grad((x := weight(tt)).sum(), x, is_grads_batched=True)


def test_recurrent_layers_have_a_base_and_list_their_weights():
    def program(library):
        layers = [library.nn.LSTM(3, 4, 2, bidirectional=True), library.nn.GRU(3, 4, bias=False)]
        assert all(isinstance(each, library.nn.RNNBase) for each in layers)
        return [[[tuple(w.shape) for w in ws] for ws in each.all_weights] for each in layers]

    on_both(program)
    with pytest.raises(TypeError, match=r"use or subclass nn\.RNN"):
        tt.nn.RNNBase("LSTM", 3, 4)


@pytest.mark.parametrize(
    "constraint",
    [
        *["square", "symmetric", "lower_triangular", "positive_semidefinite", "corr_cholesky"],
        "cat([positive, unit_interval], -1)",
        "stack([positive, unit_interval], -1)",
    ],
)
def test_a_constraint_is_pytorchs(constraint):
    matrices = [[[1, 0], [0, 1]], [[1, 0], [0.6, 0.8]], [[1, 2], [2, 1]], [[-1, 0], [3, 2]]]

    def program(library):
        made = eval(constraint, dict(vars(library.distributions.constraints)))
        # PyTorch answers for a whole batch at once if any matrix is not symmetric.
        return made.event_dim, [made.check(each).tolist() for each in library.tensor(matrices)]

    on_both(program)


def test_a_dependent_constraint_is_not_checked():
    constraints = tt.distributions.constraints

    class Between(tt.distributions.Distribution):
        arg_constraints = {"low": constraints.dependent(event_dim=0)}  # noqa: RUF012
        low = tt.zeros(())

        @constraints.dependent_property(is_discrete=False)
        def support(self):
            return constraints.greater_than(self.low)

    assert constraints.is_dependent(Between.support)
    assert Between().support.check(tt.tensor([-1.0, 1.0])).tolist() == [False, True]
    assert tt.distributions.Normal(tt.zeros(2), 1.0).sample_n(3).shape == (3, 2)


@pytest.mark.parametrize("dtype", [tt.bool, tt.uint8, tt.int64, tt.bfloat16, tt.complex64])
def test_make_tensor(dtype):
    options = {"dtype": dtype, "device": "cpu"}
    x = tt.testing.make_tensor(20, 5, low=0, high=2, noncontiguous=True, **options)
    assert (x.shape, x.dtype, x.is_contiguous()) == ((20, 5), dtype, False)
    values = (tt.view_as_real(x) if dtype.is_complex else x).float()
    assert 0 <= values.min() < values.max() <= 2
    assert (tt.testing.make_tensor((50,), high=2, exclude_zero=True, **options) != 0).all()
    with pytest.raises(ValueError, match="finds no value"):
        tt.testing.make_tensor(2, low=1, high=1, **options)


def test_grouped_mm_leaves_zeros_past_its_last_offset():
    product = tt.nn.functional.grouped_mm
    x, w = tt.ones(3, 1), tt.tensor([[[2.0]], [[3.0]], [[4.0]]])
    assert product(x, w, offs=tt.tensor([1, 1, 2]).int()).tolist() == [[2], [4], [0]]
    with pytest.raises(tt.ShapeError, match="needs offs that rise"):
        product(x, w, offs=tt.tensor([2, 1, 3]).int())
