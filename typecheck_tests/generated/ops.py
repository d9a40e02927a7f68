"""Recipes for tensor ops. Each is given a draft and a tensor, and returns an expression.

A recipe need not be right: the draft finds out by running it. It must only keep to what the
checker assumes, so a symbolic slice is in range and a symbolic division is even.
"""

from functools import reduce
from operator import mul

from typecheck_tests.generated.draft import DTYPES, Size, listed, require, tupled

RECIPES = []
BOOLS = (True, False)


def recipe(weight=1):
    def register(function):
        RECIPES.extend([function] * weight)
        return function

    return register


def one_of(draft, names):
    return draft.pick(*names.split())


def number(draft):
    return draft.pick(2, 3, 1, 0.5, 2.5, True, 1j)


def real_number(draft):
    return draft.pick(2, 1, 0.5)


def operand(draft, x):
    kind = draft.pick(None, None, None, draft.pick(*DTYPES))
    return number(draft) if draft.chance(0.25) else draft.partner(x, kind)


# Element by element


@recipe(3)
def unary(draft, x):
    op = one_of(
        draft,
        """abs neg exp log sqrt rsqrt sin cos tanh sigmoid relu erf floor ceil round trunc sign sgn
        square reciprocal log1p expm1 isnan isfinite logical_not bitwise_not frac angle conj clone
        detach contiguous signbit lgamma nan_to_num frexp tril triu""",
    )
    return draft.pick(*[draft.call(op, x)] * 8, f"-{x}", f"~{x}", f"abs({x})", f"{x}.real")


@recipe(5)
def operator(draft, x):
    sign = one_of(draft, "+ + - * * / // % ** & | ^ << < <= > >= == !=")
    other = operand(draft, x)
    return f"{x} {sign} {other}" if draft.chance(0.7) else f"{other} {sign} {x}"


@recipe(2)
def binary(draft, x):
    op = one_of(
        draft,
        """add sub mul div pow maximum minimum atan2 remainder fmod eq lt logical_and logical_xor
        bitwise_or hypot logaddexp copysign xlogy isclose floor_divide float_power""",
    )
    modes = draft.options(rounding_mode=("'floor'", "'trunc'", None)) if op == "div" else ""
    return draft.call(op, x, draft.partner(x, draft.pick(None, *DTYPES[:6])), options=modes)


@recipe(2)
def selection(draft, x):
    mask = draft.partner(x, "bool")
    match draft.between(0, 5):
        case 0 | 1:
            return f"tt.where({mask}, {x}, {operand(draft, x)})"
        case 2:
            return draft.call("masked_fill", x, mask, real_number(draft))
        case 3:
            return draft.call("clamp", x, draft.pick(0, 0.5, None), draft.pick(2, 1.5))
        case 4:
            return draft.call("lerp", x, draft.partner(x), 0.5)
    return draft.call("addcmul", x, draft.partner(x), draft.partner(x))


@recipe(2)
def conversion(draft, x):
    other = draft.pick(*draft.tensors())
    return draft.pick(
        f"{x}.{one_of(draft, 'float float float double half bfloat16 long int bool cfloat')}()",
        f"{x}.to(tt.{draft.pick(*DTYPES)})",
        f"{x}.to({other}.dtype)",
        f"{x}.type_as({other})",
    )


@recipe(2)
def creation(draft, x):
    sizes = [draft.any_size() for _ in range(draft.between(1, 3))]
    dtype = draft.options(dtype=[f"tt.{name}" for name in DTYPES] + [f"{x}.dtype"] * 4)
    require(all(size.least < 100 for size in sizes))
    return draft.pick(
        f"tt.{one_of(draft, 'zeros ones rand randn')}({listed(sizes)}{dtype})",
        f"tt.{one_of(draft, 'zeros ones rand randn')}_like({x}{dtype})",
        f"tt.zeros({x}.shape{dtype})",
        f"tt.ones(*{x}.shape[:-1], {sizes[0]})",
        f"tt.full({tupled(sizes)}, {number(draft)}{dtype})",
        f"{x}.new_zeros({tupled(sizes)})",
        f"tt.arange({sizes[0]}{dtype})",
        f"tt.arange(1, {sizes[0] + 3}, {draft.between(1, 3)})",
        f"tt.linspace(0, 1, {sizes[0]})",
        f"tt.eye({listed(sizes[:2])}{dtype})",
        f"tt.randint(0, 5, {tupled(sizes)})",
        f"tt.randperm({sizes[0]})",
        f"tt.tensor([[{number(draft)}, {number(draft)}]]{dtype})",
    )


# Reductions


@recipe(4)
def reduction(draft, x):
    op = one_of(draft, "sum sum mean mean amax amin logsumexp var std any all nansum")
    dim = draft.any_dim(x)
    dims = draft.pick(dim, dim, tupled([dim, draft.any_dim(x)]))
    if op != "logsumexp" and draft.chance(0.1):
        return draft.call(op, x)
    return draft.call(op, x, f"dim={dims}", options=draft.options(keepdim=BOOLS))


@recipe(3)
def along_a_dim(draft, x):
    dim = draft.any_dim(x)
    if draft.chance(0.5):
        op = one_of(draft, "max min argmax argmin prod median mode")
        return draft.call(op, x, dim, options=draft.options(keepdim=BOOLS))
    if draft.chance(0.2):
        dim = draft.dim(x)
        count = draft.between(1, draft.size(x, dim).least + draft.careless)
        return draft.call("topk", x, count, dim)
    return draft.pick(
        draft.call(one_of(draft, "cumsum cumprod softmax log_softmax sort argsort"), x, dim),
        draft.call("norm", x, f"dim={dim}", options=draft.options(keepdim=BOOLS)),
        draft.call("roll", x, 1, dim),
        draft.call("flip", x, tupled([dim])),
        f"tt.var_mean({x}, {dim})",
        f"tt.tensor({x}.sum({dim}).item())",
    )


# Shapes


@recipe(4)
def view(draft, x):
    sizes = draft.sizes(x)
    place = draft.between(0, len(sizes) - 1)
    if draft.chance(0.5):
        parts = draft.pick(*sizes[place].divisors())
        sizes[place : place + 1] = draft.random.sample([Size.of(parts), sizes[place] // parts], 2)
    else:
        end = place + draft.between(2, 3)
        sizes[place:end] = [reduce(mul, sizes[place:end])]
    sizes[place] = draft.about(sizes[place])
    if draft.chance(0.4):
        sizes[draft.between(0, len(sizes) - 1)] = -1
    if not x.has_one_rank:
        sizes.insert(0, f"*{x}.shape[:-{x.rank}]")
    shape = draft.pick(listed(sizes), listed(sizes), tupled(sizes), f"[{listed(sizes)}]")
    return f"{x}.{one_of(draft, 'view reshape')}({shape})"


@recipe(5)
def rearrangement(draft, x):
    first, second = draft.any_dim(x), draft.any_dim(x)
    order = draft.random.sample(range(x.rank), x.rank) + [0] * draft.slips()
    return draft.pick(
        draft.call(one_of(draft, "transpose transpose swapaxes movedim"), x, first, second),
        f"{x}.permute({listed(order) or '()'})",
        f"{x}.{one_of(draft, 'mT t()')}",
        draft.call("flatten", x, *[first, second][: draft.between(0, 2)]),
        draft.call("unsqueeze", x, draft.any_dim(x, spare=1)),
        draft.call("squeeze", x, *[first][: draft.between(0, 1)]),
        draft.call("diagonal", x, draft.between(-1, 1), first, second),
    )


@recipe()
def unflatten(draft, x):
    dim = draft.dim(x)
    size = draft.size(x, dim)
    parts = draft.pick(*size.divisors())
    sizes = [draft.about(parts), draft.pick(-1, size // parts)]
    return draft.call("unflatten", x, dim, tupled(sizes))


@recipe(2)
def repetition(draft, x):
    if draft.chance(0.5):
        sizes = [
            draft.any_size() if size.values[0] == 1 else draft.pick(-1, draft.about(size))
            for size in draft.sizes(x)
        ]
        return f"{x}.expand({tupled([draft.any_size()][: draft.between(0, 1)] + sizes)})"
    counts = [draft.between(1, 2) for _ in range(x.rank + draft.between(-draft.careless, 1))]
    return draft.pick(
        f"{x}.repeat({tupled(counts)})",
        draft.call("tile", x, tupled(counts[1:])),
        draft.call("repeat_interleave", x, 2, options=draft.options(dim=[draft.any_dim(x)])),
        f"{x}.expand_as({draft.pick(*draft.tensors())})",
    )


@recipe(3)
def pieces(draft, x):
    dim = draft.dim(x)
    size = draft.size(x, dim)
    count = draft.between(1, 4) if size.is_constant else draft.pick(*size.divisors())
    first = draft.between(1, size.least)
    require(size.is_constant or size.least > max(first + 1, count))
    return draft.pick(
        draft.call("chunk", x, count, dim),
        draft.call("chunk", x, count, f"dim={dim}"),
        draft.call("split", x, size // count, dim),
        draft.call("split", x, first, dim),
        draft.call("split", x, f"[{first}, {draft.about(size - first)}]", dim),
        draft.call("tensor_split", x, count, dim),
        draft.call("unbind", x, dim),
    )


@recipe(4)
def joining(draft, x):
    dim = draft.dim(x)
    sizes = draft.sizes(x)
    op = one_of(draft, "cat cat stack")
    if op == "cat":
        sizes[dim] = draft.any_size()
    parts = [x, draft.pick(x, draft.pick(*draft.tensors()), None, None) or draft.make(sizes, x)]
    parts = draft.random.sample(parts + [x] * draft.between(0, 1), 2) + [x] * draft.between(0, 1)
    group = draft.pick(tupled(parts), f"[{listed(parts)}]")
    if draft.chance(0.15):
        return f"tt.{one_of(draft, 'hstack vstack dstack column_stack')}({group})"
    return f"tt.{op}({group}, dim={draft.any_dim(x) if draft.slips() else dim})"


# Indexing


def _slice(draft, size):
    reach = size.least + 2 * size.is_constant
    start = draft.between(0, min(reach, 2))
    stop = draft.between(start, reach)
    bound = draft.any_size()
    fits = all(a <= b for a, b in zip(bound.values, size.values, strict=True))
    return draft.pick(
        f"{start}:",
        f":{stop}",
        f"{start}:{stop}",
        f"::{draft.between(2, 3)}",
        f"{start}::2",
        f":{size // 2}",
        f"{size // 2}:",
        *[":-1", f"-{max(stop, 1)}:"] * (reach > 0),
        *[f":{bound}", f"{bound}:"] * fits,
    )


def key(draft, x):
    """A subscript for the first dims or the last."""
    dims = draft.dims(x)
    count = draft.between(1, len(dims))
    from_right = not x.has_one_rank or draft.chance(0.3)
    picked = [draft.any_size() for _ in range(draft.between(1, 2))]
    keys = ["..."] * from_right
    for dim in dims[-count:] if from_right else dims[:count]:
        size = draft.size(x, dim)
        match draft.between(0, 9):
            case 0 | 1:
                keys.append(size.least if draft.slips(0.3) else draft.pick(0, -1, size.least - 1))
            case 2 | 3 | 4:
                keys.append(_slice(draft, size))
            case 5:
                keys.append(draft.pick(None, "[0, 0]") or draft.indices(picked))
            case 6:
                keys += [None, ":"]
            case _:
                keys.append(":")
    return listed(keys + [0] * draft.slips(0.1))


@recipe(7)
def subscript(draft, x):
    return f"{x}[{key(draft, x)}]"


@recipe(3)
def lookup(draft, x):
    dim = draft.dim(x)
    sizes, size = draft.sizes(x), draft.size(x, dim)
    sizes[dim] = count = draft.any_size()
    match draft.between(0, 6):
        case 0:
            return draft.call("gather", x, dim, draft.indices(sizes))
        case 1:
            return draft.call("index_select", x, dim, draft.indices([count]))
        case 2:
            op = one_of(draft, "scatter scatter_add")
            return draft.call(op, x, dim, draft.indices(sizes), draft.make(sizes, x))
        case 3:
            return draft.call("index_add", x, dim, draft.indices([count]), draft.make(sizes, x))
        case 4:
            return draft.call("take_along_dim", x, draft.indices(sizes), dim)
        case 5:
            return draft.call("select", x, dim, draft.between(0, size.least - 1 + draft.careless))
    return draft.call("narrow", x, dim, 1, draft.about(size - draft.between(1, 2)))


# Products


@recipe(4)
def product(draft, x):
    *leading, inner = draft.sizes(x) or [draft.small()]
    columns = draft.any_size()
    match draft.between(0, 6):
        case 0:
            turned = f"{x}.transpose(-2, -1)"
            return f"{x} @ {draft.let(turned) if draft.careless else turned}"
        case 1:
            return f"{x} @ {draft.make([inner], x)}"
        case 2:
            other = draft.make([*leading[:-1], inner, columns], x)
            return draft.call({2: "mm", 3: "bmm"}.get(x.rank, "matmul"), x, other)
        case 3:
            return f"{draft.make([columns, (leading or [inner])[-1]], x)} @ {x}"
        case 4:
            return draft.call(one_of(draft, "outer dot mv"), x, draft.make([inner], x))
    return f"{x} @ {draft.make([inner, columns], x)}"


@recipe(2)
def einsum(draft, x):
    sizes = dict(zip("abcdef", draft.sizes(x), strict=False))
    left = "".join(sizes)
    sizes["z"] = draft.any_size()
    right = draft.random.sample(list(sizes), draft.between(1, min(len(sizes), 3)))
    letters = sorted({*left, *right})
    kept = "".join(draft.random.sample(letters, draft.between(0, len(letters))))
    other = draft.make([sizes[letter] for letter in right], x)
    rest = "..." if not x.has_one_rank or draft.chance(0.2) else ""
    output = f"->{rest}{kept}" if draft.chance(0.9) else ""
    return f"tt.einsum('{rest}{left},{''.join(right)}{output}', {x}, {other})"
