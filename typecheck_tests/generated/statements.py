"""The statements that programs are made of: assignments, writes, branches and loops."""

from typecheck_tests.generated import layers, ops, rarities
from typecheck_tests.generated.draft import described, require, tupled

# Those that keep to the checker's assumptions however often a loop has changed their input.
REPEATABLE = (
    ops.unary,
    ops.operator,
    ops.conversion,
    ops.reduction,
    ops.joining,
    ops.product,
    layers.activation,
    layers.linear,
)


def expression(draft, x):
    return draft.pick(*ops.RECIPES, *rarities.RECIPES)(draft, x)


def assignment(draft, x):
    draft.let(expression(draft, x), x.name if draft.chance(0.3) else None)


def sizes_by_name(draft, x):
    require(x.rank > 0)
    names = [draft.new_name("n") for _ in range(x.rank)]
    source = draft.pick(f"{x}.shape", f"{x}.size()")
    draft.do(f"{tupled(['*_'] * (not x.has_one_rank) + names)} = {source}")
    if draft.is_vague(source):
        draft.vague.update(names)


def write(draft, x):
    match draft.between(0, 4):
        case 0:
            sign = ops.one_of(draft, "+ - * / // % & |")
            draft.do(f"{x} {sign}= {ops.operand(draft, x)}")
        case 1:
            op = ops.one_of(draft, "add_ sub_ mul_ div_ copy_ pow_ fmod_ bitwise_xor_ logical_or_")
            draft.do(f"{x}.{op}({draft.partner(x)})")
        case 2:
            op = ops.one_of(
                draft,
                """exp_ relu_ zero_ neg_ sqrt_ abs_ normal_ sign_ sigmoid_ floor_ square_ tril_
                bitwise_not_ logical_not_ exponential_ bernoulli_""",
            )
            draft.do(f"{x}.{op}()")
        case 3:
            op = ops.one_of(draft, "fill_ clamp_ clamp_max_ masked_fill_")
            mask = f"{draft.partner(x, 'bool')}, " if op == "masked_fill_" else ""
            draft.do(f"{x}.{op}({mask}{ops.real_number(draft)})")
        case _:
            key = ops.key(draft, x)
            target = described("", draft.evaluate(f"{x}[{key}]"))
            draft.require_usable(target)
            value = draft.pick(ops.number(draft), f"{x}[{key}] * {ops.number(draft)}", None)
            draft.do(f"{x}[{key}] = {value or draft.partner(x)}")
    draft.settle(x.name, vague=x.name in draft.vague)


def data_decides(draft, x):
    """Sizes that depend on values. The values are fixed, so that each run finds the same sizes."""
    dim = draft.dim(x)
    require(dim >= 0)
    mask = f"tt.arange({draft.about(draft.size(x, dim))}) % 3 != 1"
    code = draft.pick(
        f"{x}[{':, ' * dim}{mask}]",
        f"({mask}).nonzero()",
        f"{x}.masked_select(tt.ones_like({x}, dtype=tt.bool))",
        f"tt.arange({draft.size(x, dim)}).unique()",
    )
    draft.let(code, vague=True)


def _outcome(draft, x, code):
    """What `x = code` would make of `x`."""
    results = draft.evaluate(code)
    require(all(hasattr(each, "shape") for each in results))
    outcome = described(x.name, results)
    draft.require_usable(outcome)
    return outcome


def branch(draft, x):
    flag = draft.pick("first", "second")
    taken, other = expression(draft, x), expression(draft, x) if draft.chance(0.5) else x.name
    differ = _outcome(draft, x, taken) != _outcome(draft, x, other)
    if draft.chance(0.3):
        block = f"{x} = {taken} if {flag} else {other}"
    else:
        block = f"if {flag}:\n    {x} = {taken}"
        block += f"\nelse:\n    {x} = {other}" * (other != x.name)
    draft.do(block, may_fail=False)
    draft.settle(x.name, vague=differ or draft.is_vague(block))


def loop(draft, x):
    code = draft.pick(*REPEATABLE)(draft, x)
    changes = _outcome(draft, x, code) != x
    block = f"for _ in range(turns):\n    {x} = {code}\n    reveal_type({x})"
    draft.do(block, may_fail=False)
    draft.settle(x.name, vague=changes or draft.is_vague(block))


def collecting(draft, x):
    code = expression(draft, x)
    _outcome(draft, x, code)
    name, count = draft.new_name("parts"), draft.pick(2, 3, "turns + 2")
    block = draft.pick(
        f"{name} = [{code} for _ in range({count})]",
        f"{name} = []\nfor _ in range({count}):\n    {name}.append({code})",
    )
    draft.do(block, may_fail=False)
    # The checker does not count the turns of a `for` statement.
    draft.settle(name, vague=".append" in block or draft.is_vague(block))
    draft.let(f"tt.{ops.one_of(draft, 'cat stack')}({name}, {draft.any_dim(x)})")


def users_code(draft, x):
    """A call of something in the prelude. Its signature asks more than its run, so no slips."""
    require(x.rank > 0 and set(x.dtypes) == {"float32"})
    draft.careless = False
    block = f"Residual({layers.width(draft, x)})"
    stacked = f"nn.Sequential({block}, nn.ReLU(), {block})"
    draft.let(f"{draft.pick('doubled', block, stacked)}({x})")


STATEMENTS = [
    *[assignment] * 30,
    *[write] * 4,
    *[branch, sizes_by_name] * 2,
    loop,
    collecting,
    data_decides,
    users_code,
]
