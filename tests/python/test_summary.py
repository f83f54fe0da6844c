import sys

import pytest

from builds import ROOT, run

PASSED = "<testcase/>"
SKIPPED = "<testcase><skipped/></testcase>"
FAILED = "<testcase><failure/></testcase>"
CRASHED = "<testcase><error/></testcase>"


@pytest.mark.parametrize(
    ("second", "status", "line"),
    [
        (PASSED + SKIPPED, 0, "2 passed, 0 failed, 1 skipped"),
        (FAILED + CRASHED, 1, "1 passed, 2 failed, 0 skipped"),
        (SKIPPED, 1, "1 passed, 1 failed, 1 skipped"),
        ("", 1, "1 passed, 1 failed, 0 skipped"),
        ("<cut-short", 1, "1 passed, 1 failed, 0 skipped"),
        (None, 1, "1 passed, 1 failed, 0 skipped"),
    ],
)
def test_reports_are_summed(tmp_path, second, status, line):
    for name, cases in {"a.xml": PASSED, "b.xml": second}.items():
        if cases is not None:
            (tmp_path / name).write_text(f"<testsuites><testsuite>{cases}</testsuite></testsuites>")
    printed = run(sys.executable, ROOT / "tests/summary.py", "a.xml", "b.xml", cwd=tmp_path, status=status)
    assert printed.splitlines()[-1] == line
