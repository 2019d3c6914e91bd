"""A pytest plugin for Pyodide: a test that needs what it lacks is skipped."""

import re

import pytest

LACKING = re.compile(
    "can't start new thread|emscripten does not support processes"
    "|No module named '(safetensors|scipy)'"
)


def skipped_if_lacking(report):
    if report.failed and (lack := LACKING.search(report.longreprtext)):
        report.outcome, report.longrepr = "skipped", (report.fspath, 0, lack[0])
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return skipped_if_lacking((yield))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return skipped_if_lacking((yield))
