"""The `rhosim` command. Its modules import lazily, so that `--help` is quick."""

import gc
import io
import os
import signal
import sys
from types import FrameType
from typing import Annotated

import typer

import rhosim
from rhosim.cli.estimate_commands import app as estimate_commands
from rhosim.cli.estimate_studies import app as study_estimates
from rhosim.cli.plan_commands import app as plan_commands
from rhosim.cli.study_commands import app as study_commands
from rhosim.engine.errors import InputError, RunError, Terminated

app = typer.Typer(
    help="Monte Carlo studies of statistical methods, and estimators for distorted correlations.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(study_commands)
estimate_commands.add_typer(study_estimates)
app.add_typer(estimate_commands, name="estimate")
app.add_typer(plan_commands, name="plan")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"rhosim {rhosim.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def _terminate(number: int, frame: FrameType | None) -> None:
    raise Terminated


def main() -> None:
    signal.signal(signal.SIGTERM, _terminate)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, and nothing here needs them
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # its own pool keeps what it has freed
    gc.set_threshold(100_000)  # collecting while the libraries load takes a fifth of the start-up time
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        app()
    except (InputError, RunError) as error:
        for line in str(error).splitlines() if isinstance(error, InputError) else [f"rhosim stopped: {error}"]:
            print("".join(c if c.isprintable() or c == "\n" else "?" for c in line), file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except Terminated:
        sys.exit(128 + signal.SIGTERM)
    finally:
        gc.freeze()  # and a last collection would take as long again
