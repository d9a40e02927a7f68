"""Each distribution's numbers and gradients are PyTorch's, and its draws follow them."""

import operator

import pytest
import torch
from scipy import stats

import typedtensor as tt
from tests.distributions.cases import CASES, PARAMETERS, names_in_both
from tests.support.reference import from_torch, to_torch
from typedtensor.distributions import kl


@pytest.fixture(autouse=True)
def _seeded():
    tt.manual_seed(0)
    torch.manual_seed(0)


def assert_alike(ours, theirs, our_names, their_names):
    """Equal in value, and in the gradient for each parameter."""
    torch.testing.assert_close(to_torch(ours), theirs.detach(), equal_nan=True)
    if not (theirs.requires_grad and theirs.isfinite().all()):
        return
    leaves = [their_names[name] for name in PARAMETERS]
    expected = torch.autograd.grad(theirs.sin().sum(), leaves, None, True, materialize_grads=True)
    found = [tt.zeros_like(our_names[name]) for name in PARAMETERS]
    if ours.requires_grad:
        leaves = [our_names[name] for name in PARAMETERS]
        found = tt.autograd.grad(ours.sin().sum(), leaves, None, True, materialize_grads=True)
    torch.testing.assert_close(tuple(map(to_torch, found)), expected)


@pytest.mark.parametrize("expanded", [False, True])
@pytest.mark.parametrize("code", CASES)
def test_members(code, expanded, device):
    names = names_in_both(device=device)
    ours, theirs = (eval(code, each) for each in names)
    if expanded:
        ours, theirs = (each.expand((2, *each.batch_shape)) for each in (ours, theirs))
    facts = operator.attrgetter("batch_shape", "event_shape", "has_rsample")
    assert facts(ours) == facts(theirs)
    value, share = theirs.sample((4,)), torch.rand(4, *theirs.batch_shape, dtype=torch.float64)
    assert (to_torch(ours.sample((4,))).dtype, ours.sample((4,)).shape) == (
        value.dtype,
        value.shape,
    )
    members = "mean mode variance stddev entropy() enumerate_support() enumerate_support(False)"
    members += " log_prob(value)" + " cdf(value) icdf(share)" * (not ours.event_shape)
    if expanded and code.startswith("Multinomial"):  # PyTorch's then lacks an attribute
        members = members.replace("entropy()", "")
    for member in members.split():
        try:
            expected = eval(f"it.{member}", {"it": theirs, "value": value, "share": share})
        except NotImplementedError:
            continue
        given = {"it": ours, "value": from_torch(value, device), "share": from_torch(share, device)}
        has_no_gradient = code.startswith(("Gamma", "Chi2")) and member == "cdf(value)"
        expected = expected.detach() if has_no_gradient else expected
        assert_alike(eval(f"it.{member}", given), expected, *names)


@pytest.mark.parametrize("code", CASES)
def test_draws_are_distributed_as_pytorchs(code):
    ours, theirs = (eval(code, each) for each in names_in_both())
    drawn = ours.sample((1500,))
    assert not drawn.requires_grad
    assert ours.log_prob(drawn).isfinite().all()
    columns = [
        each.reshape(1500, -1).double() for each in (to_torch(drawn), theirs.sample((1500,)))
    ]
    assert stats.ks_2samp(*columns, method="asymp").pvalue.min() > 1e-4


FROM_GAMMA = ("Gamma", "Chi2", "Beta", "Dirichlet", "StudentT")


@pytest.mark.parametrize("code", [c for c in CASES if not c.startswith((*FROM_GAMMA, "OneHot"))])
def test_a_draw_is_a_smooth_function_of_the_parameters(code):
    names = names_in_both()[0]
    if not (it := eval(code, names)).has_rsample:
        with pytest.raises(NotImplementedError, match="has no rsample"):
            it.rsample()
        return

    def total(step):
        tt.manual_seed(0)
        moved = {name: names[name] * (1 + step) for name in PARAMETERS}
        return eval(code, names | moved).rsample((2,)).atan().sum()

    zero = tt.zeros((), dtype=tt.float64)
    expected = (total(zero + 1e-6) - total(zero - 1e-6)) / 2e-6
    assert tt.func.grad(total)(zero).item() == pytest.approx(expected.item(), rel=1e-5, abs=1e-7)


@pytest.mark.parametrize("code", ["Gamma(x, 2)", "Beta(x, 1)", "Dirichlet(x)", "StudentT(x + 6)"])
def test_gradients_through_gamma_draws_are_those_of_the_moments(code):
    x = tt.tensor([0.5, 2.0], requires_grad=True)
    it = eval(code, vars(tt.distributions) | {"x": x})
    squares = it.rsample((20_000,)).square().mean(0), it.variance + it.mean.square()
    found, expected = (tt.autograd.grad(each[0], x, None, True)[0].tolist() for each in squares)
    assert found == pytest.approx(expected, rel=0.1)


def test_a_one_hot_draw_passes_its_gradient_straight_to_the_probabilities():
    logits, weights = tt.randn(3, requires_grad=True), tt.randn(3)
    it = tt.distributions.OneHotCategoricalStraightThrough(logits=logits)
    draw = it.rsample()
    assert sorted(draw.tolist()) == [0, 0, 1]
    found, expected = (
        tt.autograd.grad(each, logits, weights, True)[0] for each in (draw, it.probs)
    )
    assert tt.equal(found, expected)


def test_a_gamma_draw_moves_with_its_quantile():
    shape = tt.tensor([0.05, 0.5, 1, 7, 300, 1e5], dtype=tt.float64).repeat(50).requires_grad_()
    draws = tt.distributions.Gamma(shape, 1).rsample()
    (found,) = tt.autograd.grad(draws.sum(), shape, create_graph=True)
    a = shape.detach().numpy()
    quantiles = stats.gamma.cdf(draws.detach().numpy(), a)
    above, below = (stats.gamma.ppf(quantiles, a * (1 + step)) for step in (1e-6, -1e-6))
    assert found.tolist() == pytest.approx((above - below) / (2e-6 * a), rel=1e-4)
    with pytest.raises(NotImplementedError, match="no second derivative"):
        found.sum().backward()


def pairs_with_a_formula():
    named = {(p.__name__, q.__name__) for p, q in kl._FORMULAS}
    pairs = [(p, q) for p in CASES for q in CASES if (p.split("(")[0], q.split("(")[0]) in named]
    composite = ("Independent", "Transformed")
    return [(p, q) for p, q in pairs if p == q or not p.startswith(composite)]


@pytest.mark.parametrize(("p", "q"), pairs_with_a_formula())
def test_divergences(p, q):
    first, second = names_in_both(), names_in_both("'")
    ours, theirs = ((eval(p, a), eval(q, b)) for a, b in zip(first, second, strict=True))
    try:
        expected = torch.distributions.kl_divergence(*theirs)
    except NotImplementedError:  # their transforms' parameters differ
        with pytest.raises(NotImplementedError, match="the same transforms"):
            kl.kl_divergence(*ours)
        return
    found = kl.kl_divergence(*ours)
    assert_alike(found, expected, *first)
    assert_alike(found, expected, *second)
