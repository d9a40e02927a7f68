def pytest_terminal_summary(terminalreporter, config):
    """Say how many of PyTorch's samples were accepted, and which ops refused some."""
    rows = [
        value
        for outcome in ("passed", "failed")
        for report in terminalreporter.getreports(outcome)
        for key, value in report.user_properties
        if key == "opinfo"
    ]
    matched = sum(count for _, count, _, _ in rows)
    refused = sum(len(refusals) for _, _, refusals, _ in rows)
    different = sum(count for _, _, _, count in rows)
    if not (total := matched + refused + different):
        return
    terminalreporter.section("PyTorch's samples")
    for name, _, refusals, _ in rows:
        if refusals:
            terminalreporter.line(f"{name}: {len(refusals)} refused")
            for line in refusals if config.get_verbosity() > 0 else refusals[:1]:
                terminalreporter.line(f"    {line}")
    terminalreporter.line(
        f"{len(rows)} ops, {total} samples: {1 - refused / total:.2%} accepted "
        f"({matched} matched, {refused} refused, {different} failed or excused)"
    )
