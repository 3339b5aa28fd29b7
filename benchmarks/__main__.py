"""`python -m benchmarks [SUITE ...]` prints a Markdown table for each suite."""

import importlib
import platform
import sys

import joblib

SUITES = (
    "anderson", "censored", "trials", "covariates", "papers", "scale", "plugins", "studies", "estimate", "options",
    "others", "release",
)  # fmt: skip


def main():
    names = sys.argv[1:] or SUITES
    if unknown := set(names) - set(SUITES):
        sys.exit(f"unknown suite {', '.join(unknown)}; choose from {', '.join(SUITES)}")
    print(f"{platform.system()} {platform.machine()}, {joblib.cpu_count()} cores, Python {platform.python_version()}")
    for name in names:
        suite = importlib.import_module(f"benchmarks.{name}")
        print(f"\n## {suite.__doc__.splitlines()[0]}\n\n| Work | Measured | Target | |\n|---|---|---|---|")
        for row in suite.rows():
            verdict = "" if row.met is None else "met" if row.met else "MISSED"
            print(f"| {row.work} | {row.measured} | {row.target} | {verdict} |", flush=True)


if __name__ == "__main__":
    main()
