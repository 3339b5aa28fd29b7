"""A spec's `measures`."""

import math
import re
from collections.abc import Collection, Mapping

from rhosim.engine.errors import nearest
from rhosim.engine.measures.asked.definitions import ACROSS_ESTIMANDS, BUILT_IN, SUPPLIED, AskedMeasure, Over
from rhosim.engine.measures.table import MEASURES, RESULT_COLUMNS, SUMMARY, Measure
from rhosim.engine.spec.binding import entries_of
from rhosim.engine.spec.document import Place
from rhosim.engine.spec.settings import Settings
from rhosim.engine.spec.values import Checker, shown
from rhosim.engine.steps.definitions import Parameters, StepFunction

MOST_MEASURES, MOST_IN_A_CELL = 200, 50_000_000
_OF_THE_SUMMARY = {
    one.name: one for one in SUMMARY if isinstance(one, Measure) and one.formula and one.name != "coverage_all"
}


def read_measures(
    checker: Checker,
    settings: Settings,
    yours: Mapping[str, StepFunction],
    parameters: Collection[str],
    columns: Collection[str],
) -> list[AskedMeasure]:
    """`columns` are the design's."""
    measures: list[AskedMeasure] = []
    if not isinstance(settings.measures, dict | list | str | None):
        checker.refuse(("measures",), "give a list of names or a mapping")
    for label, given, place in entries_of("measures", settings.measures):
        options = {"use": given} if isinstance(given, str) else given or {}
        if not (isinstance(label, str) and re.fullmatch(r"[^\W_][^\s,=]*", label) and isinstance(options, dict)):
            checker.refuse(
                place, f"a measure is a name without spaces, with options such as {{alpha: 0.01}}; not {shown(label)}"
            )
        elif label in MEASURES and not options and label not in yours:  # the results have it anyway
            if MEASURES[label].formula is None:
                settings.need_replicates()
        elif measure := _measure(checker, label, dict(options), place, yours, parameters):
            taken = {*RESULT_COLUMNS, *columns, *(column for other in measures for column in other.columns)}
            if clash := taken.intersection(measure.columns):
                checker.refuse(
                    place, f"the results have a column '{clash.pop()}' already; give it another label, with `use`"
                )
            measures.append(_with_intervals_as_tests(measure, settings.level))
    if len(measures) > MOST_MEASURES:
        checker.refuse(("measures",), f"the limit is {MOST_MEASURES} measures")
    if measures and not settings.need_replicates():
        checker.refuse(("measures",), "they are computed from the replicates, so leave out `keep_replicates: false`")
    if measures and settings.replicates > MOST_IN_A_CELL:
        checker.refuse(
            ("measures",), f"they take a cell's replicates at once, so the limit is {MOST_IN_A_CELL:,} of those"
        )
    return measures


def _with_intervals_as_tests(measure: AskedMeasure, level: float) -> AskedMeasure:
    """At the study's own alpha, `rejection` is the summary's, in which an interval stands in for a p-value."""
    alpha = measure.options.get("alpha")
    if measure.use is BUILT_IN["rejection"] and isinstance(alpha, float) and math.isclose(1 - alpha, level):
        return AskedMeasure(measure.label, MEASURES["rejection"], {}, measure.over)
    return measure


def _measure(
    checker: Checker,
    label: str,
    options: Parameters,
    place: Place,
    yours: Mapping[str, StepFunction],
    parameters: Collection[str],
) -> AskedMeasure | None:
    name = str(options.pop("use", label))
    over = checker.check(options.pop("over", "own"), Over, (*place, "over"))
    known: dict[str, StepFunction | Measure] = {**BUILT_IN, **_OF_THE_SUMMARY}
    known |= ({"rejection": BUILT_IN["rejection"]} if options else {}) | dict(yours)
    if name not in known:
        checker.refuse(place, f"unknown measure '{name}'; {nearest(name, known)}")
        return None
    measure = AskedMeasure(label, known[name], options, over)
    supplied = (*SUPPLIED, *(ACROSS_ESTIMANDS if measure.is_ours else ()))
    allowed = {key: argument for key, argument in measure.arguments.items() if key not in supplied}
    for key in list(options):
        if key in allowed:
            options[key] = checker.check(options[key], allowed[key].annotation, (*place, key))
        else:
            checker.refuse((*place, key), f"unknown option; {nearest(key, [*allowed, 'over'])}")
    for key, argument in allowed.items():
        if key not in options and measure.is_ours and argument.default is not argument.empty:
            options[key] = argument.default  # or a parameter of that name would set it
        elif key not in options and argument.default is argument.empty and key not in parameters:
            checker.refuse(
                place,
                f"'{name}' needs '{key}', which is not among {', '.join(SUPPLIED)}, the parameters or its options",
            )
    return measure
