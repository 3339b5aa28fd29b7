"""`rhosim plan`."""

import json
from typing import Annotated

import typer

from rhosim.cli.estimate_options import Json, Level
lazy from rhosim import plan
lazy from rhosim.analysis.plans.checking import Plan
lazy from rhosim.analysis.plans.trials import USUAL_COUNTS
lazy from rhosim.cli.terminal import aligned, say
lazy from rhosim.scripts.report.tables import as_table

app = typer.Typer(help="Plan a study. Each answer is checked by simulation.", no_args_is_help=True)
Rho = Annotated[float, typer.Option(help="The true correlation that you expect.")]
Width = Annotated[float, typer.Option(help="The mean width wanted of the interval.")]
Share = Annotated[float, typer.Option(help="The share censored there.")]


def _report(found: Plan, as_json: bool) -> None:
    say(
        json.dumps(found.designs.to_dicts(), indent=1)
        if as_json
        else f"{found.answer}\n\n{aligned(as_table(found.designs))}"
    )


@app.command()
def budget(
    budget: Annotated[float, typer.Option(help="What there is to spend.")],
    rho: Rho,
    paired_cost: Annotated[float, typer.Option(help="The cost of a person with both measures.")] = 450.0,
    extra_cost: Annotated[float, typer.Option(help="The cost of a person with x only.")] = 11.0,
    as_json: Json = False,
) -> None:
    """Split a budget between people with both measures and people with the cheap one."""
    _report(plan.budget(budget, rho, paired_cost, extra_cost), as_json)


@app.command()
def trials(
    rho: Rho = 0.7,
    reliability: Annotated[
        float, typer.Option(help="Of each measure's mean. [default: 0.526]", show_default=False)
    ] = 10 / 19,
    at_trials: Annotated[int, typer.Option(help="The number of trials at which that holds.")] = 10,
    counts: Annotated[
        list[int] | None, typer.Option("--trials", help="A number of trials to weigh; repeat it.")
    ] = None,
    width: Width = 0.3,
    power: Annotated[float, typer.Option(help="The power wanted to detect the correlation.")] = 0.8,
    contrast: Annotated[
        bool,
        typer.Option(
            "--contrast",
            help="Each measure is a difference of two conditions. The reliability is that of the difference, "
            "and trials are counted in each condition.",
        ),
    ] = False,
    level: Level = 0.95,
    as_json: Json = False,
) -> None:
    """Weigh people against trials."""
    found = plan.trials(rho, reliability, at_trials, counts or USUAL_COUNTS, width, power, level, contrast=contrast)
    _report(found, as_json)


@app.command()
def censored(
    rho: Rho, left_x: Share = 0.0, right_x: Share = 0.0, left_y: Share = 0.0, right_y: Share = 0.0,
    width: Width = 0.2, level: Level = 0.95, as_json: Json = False,
) -> None:  # fmt: skip
    """Find the number of people needed under censoring."""
    _report(plan.censored(rho, left_x, right_x, left_y, right_y, width, level), as_json)


@app.command()
def fit(
    fit: Annotated[float, typer.Option(help="The correlation of the estimated with the true regressor.")],
    n: Annotated[int, typer.Option("--n", help="The number of people scanned.")],
    trials: Annotated[int, typer.Option(help="The number of trials of each.")],
    cnr: Annotated[float, typer.Option(help="The group's contrast-to-noise ratio.")] = 0.31,
    icc: Annotated[float, typer.Option(help="The share of the variance that lies between people.")] = 0.397,
    level: Level = 0.95,
    as_json: Json = False,
) -> None:
    """Find the gain in model fit that is worth one more person."""
    _report(plan.fit(fit, n, trials, cnr, icc, level), as_json)
