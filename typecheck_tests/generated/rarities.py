"""Recipes for the ops that models seldom use."""

from typecheck_tests.generated.draft import DTYPES, require, tupled
from typecheck_tests.generated.ops import BOOLS, number, one_of, real_number


def of_one_tensor(draft, x):
    dim = draft.any_dim(x)
    return draft.pick(
        draft.call(one_of(draft, "diag trace count_nonzero bernoulli"), x),
        f"tt.view_as_real({x})",
        draft.call("count_nonzero", x, dim),
        draft.call("aminmax", x, f"dim={dim}", options=draft.options(keepdim=BOOLS)),
        draft.call(one_of(draft, "clamp_min clamp_max"), x, real_number(draft)),
        f"tt.full_like({x}, {number(draft)})",
        f"{x}.new_full((2, {draft.any_size()}), {real_number(draft)})",
        f"{x}.new_tensor([[1, 0]])",
        f"tt.as_tensor({x}, dtype=tt.{draft.pick(*DTYPES)})",
        f"tt.zeros({x}.numel())",
        f"{x}.imag",
    )


def of_several(draft, x):
    other = draft.partner(x)
    return draft.pick(
        draft.call(one_of(draft, "true_divide ldexp dist reshape_as"), x, other),
        draft.call("addcdiv", x, other, x),
        f"tt.{one_of(draft, 'polar normal broadcast_tensors')}({x}, {other})",
        f"tt.broadcast_to({other}, {x}.shape)",
        f"F.cosine_similarity({x}, {other}, {draft.any_dim(x)})",
        f"tt.meshgrid({x}, {other}, indexing={draft.pick('ij', 'xy')!r})",
    )


def added_product(draft, x):
    require(x.rank in (2, 3))
    *batch, rows, columns = draft.sizes(x)
    inner = draft.any_size()
    left, right = draft.make([*batch, rows, inner], x), draft.make([*batch, inner, columns], x)
    return draft.call("baddbmm" if batch else "addmm", x, left, right)


def placing(draft, x):
    dim = draft.dim(x)
    sizes = draft.sizes(x)
    require(sizes[dim].least > 0)
    match draft.between(0, 3):
        case 0:
            return draft.call("take", x, draft.indices([draft.any_size(), 2]))
        case 1:
            return draft.call("index_fill", x, dim, draft.indices([2]), real_number(draft))
        case 2:
            sizes[dim] = 1
            return draft.call("index_copy", x, dim, draft.indices([1]), draft.make(sizes, x))
    del sizes[dim]
    return draft.call("select_scatter", x, draft.make(sizes, x), dim, 0)


def unflattening_layer(draft, x):
    dim = draft.dim(x)
    size = draft.size(x, dim)
    parts = draft.pick(*size.divisors())
    return f"nn.Unflatten({dim}, {tupled([draft.about(parts), size // parts])})({x})"


RECIPES = [of_one_tensor, of_one_tensor, of_several, added_product, placing, unflattening_layer]
