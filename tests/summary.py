"""Sums JUnit XML reports into one line. Fails if a test failed, a report is missing or one passed nothing."""

import sys
from collections import Counter
from collections.abc import Sequence
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "passed" if case.find("skipped") is None else "skipped"


def count(path: str) -> Counter[str]:
    """A suite that left no report, or that ran nothing, counts as one failure."""
    try:
        counts = Counter(outcome(case) for case in ElementTree.parse(path).iter("testcase"))
    except (OSError, ElementTree.ParseError) as error:
        print(f"error: {path} cannot be read: {error}", file=sys.stderr)
        return Counter(failed=1)
    if not counts["passed"] and not counts["failed"]:
        print(f"error: {path}: no test ran", file=sys.stderr)
        counts["failed"] = 1
    return counts


def main(paths: Sequence[str]) -> int:
    total = sum(map(count, paths), Counter[str]())
    print(f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped")
    return 1 if total["failed"] or not total["passed"] else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
