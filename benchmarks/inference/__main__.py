"""Print Markdown tables of inference and of the 16-bit floats, beside PyTorch and ONNX Runtime."""

import argparse

from benchmarks import cases
from benchmarks.__main__ import chosen, compare, duration, header, row
from benchmarks.measuring import Side, race


def case(title, workload, batch, **options):
    return cases.Case(title, f"benchmarks.inference.workloads:{workload}", batch, options)


TOKEN = case("`examples/llama.py` in BFloat16, one token", "llama_token", 64)
PRODUCTS = case("That token's products alone", "llama_products", 1)
# The bytes of SmolLM2-135M's matrices, each of which a token reads once.
WEIGHTS = 2 * 576 * (49152 + 30 * (2 * 576 + 2 * 192 + 3 * 1536))
MEMORY = case("Memory", "read_memory", 500)

MODELS = [
    *(
        case(f"Six MLP blocks in {dtype}, {title}", "mlp_blocks", rows, dtype=dtype.lower())
        for dtype in ("BFloat16", "Float16")
        for title, rows in [("one row", 1), ("128 rows", 128)]
    ),
    case("`examples/llama.py` in BFloat16, a prompt of 128 tokens", "llama_prompt", 128),
    case("A Llama block in Float32, 4 x 128 tokens, step", "llama_block", 4, length=128),
    case("MLP 32-64-64-4 in Float32, one row", "small_mlp", 1),
]
MIXED = [
    case("An MLP block, 64 rows, step", "mlp_block_step", 64),
    case(
        "Two convolutions of 64 channels, 14 px, batch 8, step",
        "convolutions_step",
        8,
        shape=(64, 14, 14),
    ),
]
RESNETS = [
    cases.SINGLE_IMAGE,
    cases.INFERENCE,
    cases.RESNET50._replace(title="ResNet-50 inference, batch 1", workload="infer", batch=1),
]


def models_table(options, ours, theirs):
    """16-bit inference, a Llama block and a small MLP."""
    header("Workload", "typedtensor", "PyTorch", "Ratio")
    for each in chosen(options, *MODELS):
        times = race([ours.contender(each), theirs.contender(each)], options.turns)
        row(*compare(each.title, times))


def decoding_table(options, ours, theirs):
    """A token, and the rate at which it reads the weights, against the memory's."""
    with Side("typedtensor", options, TYPEDTENSOR_KERNELS="numpy") as blas:
        readers = [side.contender(MEMORY) for side in (ours, blas, theirs)]
        bandwidth = MEMORY.batch * 1e6 / min(race(readers, options.turns))
    share = f"Share of {bandwidth / 1e9:.1f} GB/s"
    header("Workload", "typedtensor", "PyTorch", "Ratio", share, "PyTorch's share")
    for each in chosen(options, TOKEN, PRODUCTS):
        times = race([ours.contender(each), theirs.contender(each)], options.turns)
        row(*compare(each.title, times), *(f"{WEIGHTS / time / bandwidth:.0%}" for time in times))


def mixed_table(options, ours, theirs):
    """`tt.mixed_precision()` against PyTorch's autocast to bfloat16."""
    header("Workload", "Mixed", "Autocast", "Ratio", "Our Float32")
    for each in chosen(options, *MIXED):
        contenders = [side.contender(each, mixed=True) for side in (ours, theirs)]
        *times, full = race([*contenders, ours.contender(each)], options.turns)
        row(*compare(each.title, times), duration(full))


def onnx_table(options, ours, _):
    """ResNets as they are, and exported to ONNX Runtime."""
    header("Workload", "typedtensor", "ONNX Runtime", "Ratio")
    with Side("typedtensor", options) as runtime:
        for each in chosen(options, *RESNETS):
            exported = case(each.title, "on_onnx_runtime", each.batch, **each.options)
            times = race([ours.contender(each), runtime.contender(exported)], options.turns)
            row(*compare(each.title, times))


TABLES = {
    "models": models_table,
    "decoding": decoding_table,
    "mixed": mixed_table,
    "onnx": onnx_table,
}


def main():
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.inference",
        description=__doc__,
        epilog="\n".join(f"{name:<10}{table.__doc__}" for name, table in TABLES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--only", nargs="+", metavar="WORD", help="rows whose titles have a word")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--turns", type=int, default=3, help="how often each side is timed")
    parser.set_defaults(device="cpu")
    options = parser.parse_args()
    if min(options.threads, options.turns) < 1:
        parser.error("--threads and --turns must be at least 1")
    with Side("typedtensor", options) as ours, Side("torch", options) as theirs:
        versions = [side.ask("describe", options.device) for side in (ours, theirs)]
        print(f"{' against '.join(versions)}, {options.threads} threads")
        for name in options.tables:
            TABLES[name](options, ours, theirs)


if __name__ == "__main__":
    main()
