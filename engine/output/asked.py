"""What finished results tell of the measures that their spec asked for."""

from collections.abc import Iterator

from rhosim.engine.output.results import Results
from rhosim.engine.spec.binding import entries_of


def asked_rejection_rates(results: Results) -> Iterator[str]:
    for label, given, _ in entries_of("measures", results.spec.get("measures")):
        use = given.get("use", label) if isinstance(given, dict) else given or label
        if use in ("rejection", "selection") and label in results.about.measures:
            yield str(label)


def why_empty(results: Results) -> Iterator[str]:
    """A sentence for each measure that some estimator has no value for, though it did not always fail."""
    summary = results.summary
    succeeded = summary.select("estimator", *results.about.measures).filter(summary["failed"] < summary["replicates"])
    rates = set(asked_rejection_rates(results))
    for name in results.about.measures:
        valued = set(succeeded.drop_nulls(name)["estimator"])
        if lacking := [label for label in succeeded["estimator"].unique(maintain_order=True) if label not in valued]:
            why = "its replicates lack what it needs, such as an interval, a p-value or a known truth"
            if name in rates:
                why = f"it needs p-values, since an interval is a test only at alpha {1 - results.spec['level']:.6g}"
            yield f"The measure {name} is empty for {', '.join(lacking)}: {why}."
