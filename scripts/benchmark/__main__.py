"""Runs gopfs beside its peers, and prints a Markdown table.

A missed target is reported in the table. The exit status is 1 only if a row could not be measured,
or its contestants returned different things.
"""

import argparse
import os
import signal
import sys
import time
import traceback
from pathlib import Path

from . import chart, report
from .bench import open_bench
from .measure import measure
from .model import Result
from .rows import ROWS


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--only", nargs="+", action="extend", choices=ROWS, metavar="ROW")
    parser.add_argument("--repeats", type=int, default=3, metavar="N", help="default: 3")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every figure there")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="draw the times there")
    parser.add_argument("--list", action="store_true", help="name the rows")
    arguments = parser.parse_args()
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    for path in (arguments.json, arguments.chart):
        if path and (path.is_dir() or not os.access(path.parent, os.W_OK)):
            parser.error(f"can't write {path}")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    if arguments.list:
        for name, row in ROWS.items():
            print(f"{name:24} {row.__doc__}")
        return 0
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    results: list[Result] = []
    failed = []
    with open_bench() as bench:
        for name in dict.fromkeys(arguments.only or ROWS):
            start = time.monotonic()
            try:
                for case in ROWS[name](bench):
                    results.append(measure(bench, name, case, arguments.repeats))
            except Exception:
                traceback.print_exc()
                failed.append(name)
            print(f"bench: {name} took {time.monotonic() - start:.0f} s", file=sys.stderr)
        setting = report.setting(bench, arguments.repeats)
    print(report.markdown(results, setting))
    if arguments.json:
        arguments.json.write_text(report.as_json(results, setting, failed))
    if arguments.chart:
        arguments.chart.write_text(chart.draw(results))
    if failed:
        print(f"bench: failed: {' '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
