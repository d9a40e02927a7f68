"""What `pytest --device` runs. A machine with a GPU may have only CuPy, PyTorch and pytest."""

import re
from pathlib import Path

import pytest

_HERE = Path(__file__).parent
_TAKES_A_DEVICE = re.compile(r"def \w+\([^)]*\bdevice\b")
_OWN = ("typedtensor", "tests", "typecheck_tests", "benchmarks")


def _missing_package(error):
    """The other project's package whose absence caused an error, if that is the cause."""
    while error is not None:
        if isinstance(error, ModuleNotFoundError) and error.name:
            package = error.name.partition(".")[0]
            return None if package in _OWN else package
        error = error.__cause__
    return None


class DeviceRun:
    """Keeps the tests that use a device, and skips those that need a package which is missing."""

    def pytest_ignore_collect(self, collection_path):
        if collection_path.match("test_*.py") and _HERE not in collection_path.parents:
            return None if _TAKES_A_DEVICE.search(collection_path.read_text("utf-8")) else True
        return None

    def pytest_collection_modifyitems(self, config, items):
        def is_wanted(item):
            return "device" in item.fixturenames or _HERE in item.path.parents

        config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
        items[:] = filter(is_wanted, items)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector):
        report = yield
        if report.failed and (package := _missing_package(report.call.excinfo.value)):
            report.outcome, report.longrepr = "skipped", (collector.nodeid, 0, f"needs {package}")
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item, call):
        report = yield
        if report.failed and call.excinfo and (package := _missing_package(call.excinfo.value)):
            report.outcome, report.longrepr = "skipped", (item.nodeid, 0, f"needs {package}")
        return report
