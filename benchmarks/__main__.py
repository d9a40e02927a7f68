"""Print Markdown tables that compare typedtensor with PyTorch eager."""

import argparse

from benchmarks import cases
from benchmarks.measuring import Side, peak_memory, race, start_up

LIBRARIES = ("typedtensor", "torch")


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells):
    print()
    row(*cells)
    row("---", *["--:"] * (len(cells) - 1))


def duration(seconds):
    if seconds >= 0.1:
        return f"{seconds * 1e3:,.0f} ms"
    return f"{seconds * 1e3:#.3g} ms" if seconds >= 1e-4 else f"{seconds * 1e6:#.3g} µs"


def megabytes(count):
    return f"{count / 1e6:,.0f} MB"


def compare(title, measured, unit=duration):
    ours, theirs = measured
    return title, unit(ours), unit(theirs), f"{ours / theirs:.2f}"


def wanted(options, title):
    return not options.only or any(word.lower() in title.lower() for word in options.only)


def chosen(options, *listed):
    return [case for case in listed if wanted(options, case.title)]


def main_table(options, ours, theirs):
    """Everyday workloads."""
    header("Workload", "typedtensor", "PyTorch", "Ratio")
    for case in chosen(options, *cases.MAIN):
        times = race([ours.contender(case), theirs.contender(case)], options.turns)
        row(*compare(case.title, times))
    if wanted(options, title := "Import and first op"):
        row(*compare(title, start_up(LIBRARIES, options)))
    for name, case in [("ResNet-18", cases.RESNET), ("GPT", cases.GPT)]:
        if wanted(options, title := f"Peak memory, {name} step"):
            whole, grown = zip(
                *(peak_memory(each, case, options) for each in LIBRARIES), strict=True
            )
            row(*compare(title, whole, megabytes))
            if options.device == "cpu":
                row(*compare("The same, less the import's", grown, megabytes))


def odd_table(options, ours, theirs):
    """Sizes that suit no vector or tile."""
    header("Workload", "typedtensor", "PyTorch", "Ratio")
    for case in chosen(options, *cases.ODD):
        row(
            *compare(
                case.title, race([ours.contender(case), theirs.contender(case)], options.turns)
            )
        )


def peak_table(options, ours, theirs):
    """The rate of each workload's products, against that of one large product."""
    header("Workload", "GFLOP", "GFLOP/s", "Share of peak")
    with Side("typedtensor", options, TYPEDTENSOR_KERNELS="numpy") as blas:
        contenders = [side.contender(cases.PRODUCT) for side in (ours, blas, theirs)]
        times = race(contenders, options.turns)
    work = 2 * cases.PRODUCT.batch**3 / 1e9
    peak = work / min(times)

    def rate(title, work, seconds):
        row(
            title,
            f"{work:#.3g}".rstrip("."),
            f"{work / seconds:.0f}",
            f"{work / seconds / peak:.0%}",
        )

    for name, seconds in zip(["typedtensor", "numpy's BLAS", "PyTorch"], times, strict=True):
        rate(f"{cases.PRODUCT.title}, {name}", work, seconds)
    for case in chosen(options, *cases.BOUND_BY_PRODUCTS):
        work = theirs.ask("count_operations", theirs.prepare(case)) / 1e9
        theirs.ask("clear")
        rate(case.title, work, *race([ours.contender(case)], options.turns))


def fallback_table(options, _, theirs):
    """Without the compiled kernels."""
    header("Workload", "numpy only", "PyTorch", "Ratio")
    with Side("typedtensor", options, TYPEDTENSOR_KERNELS="numpy") as plain:
        for case in chosen(options, cases.MLP, cases.LENET, cases.RESNET, cases.GPT, cases.LSTM):
            times = race([plain.contender(case), theirs.contender(case)], options.turns)
            row(*compare(case.title, times))


def growth_table(options, ours, _):
    """Time and memory at ten times the batch."""
    header("Workload", "Time", "At ten times", "Growth", "Memory", "At ten times", "Growth")
    for case in chosen(options, cases.MLP, cases.LENET, cases.RESNET, cases.GPT, cases.LSTM):
        both = case, case._replace(batch=10 * case.batch)
        small, large = race([ours.contender(each) for each in both], options.turns)
        less, more = (peak_memory("typedtensor", each, options)[1] for each in both)
        times = duration(small), duration(large), f"{large / small:.1f}"
        row(case.title, *times, megabytes(less), megabytes(more), f"{more / less:.1f}")


def mixed_table(options, ours, _):
    """Inside `tt.mixed_precision()`."""
    header("Workload", "Mixed", "float32", "Ratio")
    listed = cases.PRODUCT, cases.MLP, cases.RESNET, cases.GPT, cases.RESNET50, cases.DCGAN
    for case in chosen(options, *listed):
        times = race([ours.contender(case, mixed=True), ours.contender(case)], options.turns)
        row(*compare(case.title, times))


TABLES = {
    "main": main_table,
    "odd": odd_table,
    "peak": peak_table,
    "fallback": fallback_table,
    "growth": growth_table,
    "mixed": mixed_table,
}


def main():
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="\n".join(f"{name:<10}{table.__doc__}" for name, table in TABLES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=["main"])
    parser.add_argument("--only", nargs="+", metavar="WORD", help="rows whose titles have a word")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--turns", type=int, default=5, help="how often each side is timed")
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
