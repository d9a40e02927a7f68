"""Recipes for layers, losses and their functional forms."""

from typecheck_tests.generated.draft import listed, require, tupled
from typecheck_tests.generated.ops import BOOLS, one_of, recipe

REDUCTIONS = ("'mean'", "'sum'", "'none'", "'none'")


def layer(draft, constructor):
    """A layer, by a name or built on the spot. By a name, no line holds two mistakes."""
    if not draft.careless and draft.chance(0.3):
        return constructor
    name = draft.new_name("layer")
    draft.let(constructor, name)
    return name


def width(draft, x, dim=-1):
    size = draft.about(draft.size(x, dim))
    require(max(size.values) <= 64)
    return size


def per_side(draft, sides, low, high):
    """One integer for all spatial dims, or one for each."""
    each = [draft.between(low, high) for _ in range(sides)]
    return tupled(each) if draft.chance(0.3) else each[0]


def spatial(draft, x):
    """`x` as signals, images or volumes, and how many spatial dims those have."""
    sides = draft.pick(*[min(max(x.rank - 2, 1), 3)] * 4, 1, 2)
    return draft.shaped(x, sides + 2, sides + 2, sides + 1), sides


@recipe(2)
def activation(draft, x):
    x = draft.shaped(x)
    function = one_of(draft, "relu gelu silu elu leaky_relu softplus hardswish logsigmoid dropout")
    module = one_of(draft, "ReLU GELU SiLU Tanh Sigmoid Dropout Identity ReLU6 Flatten")
    dim = draft.any_dim(x)
    return draft.pick(
        f"F.{function}({x})",
        f"nn.{module}()({x})",
        f"F.{one_of(draft, 'softmax log_softmax normalize')}({x}, dim={dim})",
        f"nn.Softmax({dim})({x})",
    )


@recipe(3)
def linear(draft, x):
    x = draft.shaped(x)
    inner, out = width(draft, x), draft.any_size()
    match draft.between(0, 4):
        case 0:
            bias = draft.make([out], x) if draft.chance(0.5) else None
            return f"F.linear({x}, {draft.make([out, inner], x)}, {bias})"
        case 1:
            built = f"nn.Bilinear({inner}, {width(draft, x)}, 3{draft.dtype_option(x)})"
            return f"{layer(draft, built)}({x}, {x})"
    out = draft.pick(out, inner * 2)
    return f"{layer(draft, f'nn.Linear({inner}, {out}{draft.dtype_option(x)})')}({x})"


@recipe()
def embedding(draft, x):
    tokens = draft.indices(draft.sizes(x)[:2])
    size = draft.any_size()
    match draft.between(0, 3):
        case 0:
            return f"F.embedding({tokens}, {draft.make([5, size], x)})"
        case 1:
            return f"F.one_hot({tokens}, {size})"
    return f"{layer(draft, f'nn.Embedding(7, {size}{draft.dtype_option(x)})')}({tokens})"


@recipe(5)
def convolution(draft, x):
    x, sides = spatial(draft, x)
    channels = width(draft, x, -sides - 1)
    groups = draft.about(draft.pick(1, *channels.divisors()))
    require(groups.is_constant and groups.least > 0)
    out = draft.about(groups.least * draft.between(1, 3))
    is_transposed = draft.chance(0.3)
    options = draft.options(
        stride=[per_side(draft, sides, 1, 3)],
        padding=[per_side(draft, sides, 0, 2)] * 3 + ["'same'", "'valid'"] * (not is_transposed),
        dilation=[per_side(draft, sides, 1, 2)],
        **({"output_padding": [1]} if is_transposed else {}),
    )
    options += f", groups={groups}" * (groups.least > 1)
    if draft.chance(0.3):
        kernel = [draft.between(1, 4) for _ in range(sides)]
        leading = [channels, out // groups] if is_transposed else [out, channels // groups]
        weight = draft.make([*leading, *kernel], x)
        return f"F.conv{'_transpose' * is_transposed}{sides}d({x}, {weight}{options})"
    arguments = f"{channels}, {out}, {per_side(draft, sides, 1, 5)}{options}{draft.dtype_option(x)}"
    built = f"nn.Conv{'Transpose' * is_transposed}{sides}d({arguments})"
    return f"{layer(draft, built)}({x})"


@recipe(4)
def pooling(draft, x):
    x, sides = spatial(draft, x)
    kind = draft.pick("max", "avg")
    arguments = str(per_side(draft, sides, 1, 4))
    if draft.chance(0.25):
        function, module = f"adaptive_{kind}_pool", f"Adaptive{kind.title()}Pool"
    else:
        function, module = f"{kind}_pool", f"{kind.title()}Pool"
        arguments += draft.options(
            stride=[per_side(draft, sides, 1, 3)],
            padding=[per_side(draft, sides, 0, 1)],
            ceil_mode=BOOLS,
            **({"dilation": [2], "return_indices": BOOLS} if kind == "max" else {}),
        )
    if draft.chance(0.5):
        return f"F.{function}{sides}d({x}, {arguments})"
    return f"{layer(draft, f'nn.{module}{sides}d({arguments})')}({x})"


@recipe(2)
def resizing(draft, x):
    x, sides = spatial(draft, x)
    if draft.chance(0.5):
        amounts = [draft.between(-1, 2) for _ in range(2 * sides + draft.slips())]
        mode = draft.options(mode=("'reflect'", "'replicate'", "'circular'", "'constant'"))
        return f"F.pad({x}, {tupled(amounts)}{mode})"
    target = draft.pick(
        f"scale_factor={draft.pick(2, 2.0, 0.5, 1.5)}",
        f"size={tupled(draft.any_size() for _ in range(sides))}",
        f"size={x}.shape[2:]",
    )
    target += draft.options(mode=("'nearest'", "'linear'", "'bilinear'"))
    return draft.pick(f"F.interpolate({x}, {target})", f"nn.Upsample({target})({x})")


@recipe(3)
def normalization(draft, x):
    x = draft.shaped(x)
    last = [width(draft, x, dim) for dim in range(-draft.between(1, 2), 0)]
    shape = tupled(last) if len(last) > 1 else last[0]
    dtype = draft.dtype_option(x)
    match draft.between(0, 4):
        case 0:
            weight = draft.make(last, x) if draft.chance(0.5) else None
            return f"F.{one_of(draft, 'layer_norm rms_norm')}({x}, {tupled(last)}, {weight})"
        case 1:
            sides = min(max(x.rank - 2 + draft.slips(), 1), 3)
            built = f"nn.BatchNorm{sides}d({width(draft, x, 1)}{dtype})"
        case 2:
            channels = width(draft, x, 1)
            groups = draft.about(draft.pick(*channels.divisors()))
            built = f"nn.GroupNorm({groups}, {channels}{dtype})"
        case _:
            built = f"nn.{one_of(draft, 'LayerNorm RMSNorm')}({shape}{dtype})"
    return f"{layer(draft, built)}({x})"


@recipe(3)
def attention(draft, x):
    x = draft.shaped(x, 3, 3, 2, 4)
    *leading, length, inner = draft.sizes(x) if x.rank > 1 else [draft.small()] * 2
    require(max(length.values + inner.values) <= 64)
    other = draft.any_size()
    if x.rank > 3 or draft.chance(0.3):
        keys = draft.make([*leading, other, inner], x)
        values = draft.make([*leading, other, draft.any_size()], x)
        mask = draft.make([length, other], draft.pick("bool", x)) if draft.chance(0.5) else None
        return f"F.scaled_dot_product_attention({x}, {keys}, {values}, {mask})"
    heads = draft.about(draft.pick(*inner.divisors()))
    arguments = f"{draft.about(inner)}, {heads}, batch_first=True{draft.dtype_option(x)}"
    memory = draft.make([*leading, other, inner], x)
    match draft.between(0, 3):
        case 0:
            built = f"nn.TransformerEncoderLayer({arguments}, dim_feedforward=4)"
            mask = draft.make([length, length], "bool", "zeros") if draft.chance(0.5) else None
            return f"{layer(draft, built)}({x}, {mask})"
        case 1:
            built = f"nn.TransformerDecoderLayer({arguments}, dim_feedforward=4)"
            return f"{layer(draft, built)}({x}, {memory})"
    padding = draft.make([*leading, other], "bool", "zeros") if draft.chance(0.4) else None
    options = draft.options(average_attn_weights=BOOLS, need_weights=BOOLS)
    attend = layer(draft, f"nn.MultiheadAttention({arguments})")
    return f"{attend}({x}, {memory}, {memory}, key_padding_mask={padding}{options})"


@recipe(2)
def recurrence(draft, x):
    x = draft.shaped(x, 3, 3, 2)
    kind, hidden = draft.pick("LSTM", "GRU"), draft.any_size()
    require(x.rank > 1 and max(*hidden.values, *x.values(0), *x.values(1)) <= 24)
    arguments = f"{width(draft, x)}, {hidden}{draft.dtype_option(x)}"
    if x.rank == 2 and draft.chance(0.7):
        built, sizes = f"nn.{kind}Cell({arguments})", [draft.size(x, 0), hidden]
    else:
        depth, both_ways, batch_first = draft.between(1, 2), draft.pick(*BOOLS), draft.pick(*BOOLS)
        options = f"num_layers={depth}, bidirectional={both_ways}, batch_first={batch_first}"
        batch = [draft.size(x, 0 if batch_first else 1)] if x.rank == 3 else []
        built = f"nn.{kind}({arguments}, {options})"
        sizes = [depth * (1 + both_ways), *batch, hidden]
    if draft.chance(0.4):
        return f"{layer(draft, built)}({x})"
    state = [draft.make(sizes, x) for _ in range(2 if kind == "LSTM" else 1)]
    return f"{layer(draft, built)}({x}, {tupled(state) if kind == 'LSTM' else state[0]})"


@recipe(3)
def loss(draft, x):
    x = draft.shaped(x)
    sizes = draft.sizes(x)
    function, module = draft.pick(
        *[("cross_entropy", "CrossEntropyLoss"), ("nll_loss", "NLLLoss")] * 2,
        ("mse_loss", "MSELoss"),
        ("l1_loss", "L1Loss"),
        ("smooth_l1_loss", "SmoothL1Loss"),
        ("huber_loss", "HuberLoss"),
        ("kl_div", "KLDivLoss"),
        ("binary_cross_entropy_with_logits", "BCEWithLogitsLoss"),
    )
    options = f"reduction={draft.pick(*REDUCTIONS)}"
    if function in ("cross_entropy", "nll_loss") and draft.chance(0.8):
        target = draft.indices(sizes[:1] + sizes[2:] if x.rank > 1 else [])
        if x.rank > 1 and draft.chance(0.3):
            options += f", weight={draft.make([sizes[1]], x)}"
    else:
        target = draft.make(sizes, x) if x.has_one_rank else f"tt.ones_like({x})"
    if draft.chance(0.6):
        return f"F.{function}({x}, {target}, {options})"
    return f"{layer(draft, f'nn.{module}({options})')}({x}, {target})"


@recipe(3)
def sequential(draft, x):
    x = draft.shaped(x)
    is_image = x.rank == 4 and x.has_one_rank
    size = width(draft, x, 1 if is_image else -1)
    steps = []
    for _ in range(draft.between(1, 3)):
        out, dtype = draft.any_size(), draft.dtype_option(x)
        require(max(out.values) <= 64)
        if is_image:
            options = draft.options(stride=[2], padding=[1])
            steps.append(f"nn.Conv2d({size}, {out}, {draft.pick(1, 3)}{options}{dtype})")
            after = [f"nn.BatchNorm2d({draft.about(out)}{dtype})", "nn.MaxPool2d(2)"]
        else:
            steps.append(f"nn.Linear({size}, {out}{dtype})")
            after = [f"nn.LayerNorm({draft.about(out)}{dtype})", "nn.Dropout(0.1)"]
        steps += draft.random.sample([*after, "nn.ReLU()"], draft.between(0, 2))
        size = draft.about(out)
    if draft.chance(0.3):
        steps[:2] = [f"nn.Sequential({listed(steps[:2])})"]
    # mypy refuses a broken chain where it is built, and the run where it is called.
    if draft.careless:
        return f"nn.Sequential({listed(steps)})({x})"
    if draft.chance(0.3):
        name = draft.new_name("steps")
        draft.do(f"{name} = [{listed(steps)}]")
        if draft.is_vague(listed(steps)):
            draft.vague.add(name)
        steps = [f"*{name}"]
    return f"{layer(draft, f'nn.Sequential({listed(steps)})')}({x})"
