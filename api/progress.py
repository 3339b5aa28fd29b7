"""Progress and time left, on standard error: a bar on a terminal, and now and then a line in a log."""

import collections
import contextlib
import datetime
import time
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

_FIRST_LINE_SECONDS, _MOST_SECONDS_BETWEEN_LINES = 0.3, 60.0
_FEWEST_REPORTS, _SECONDS_TO_SETTLE, _LONGEST_MEMORY = 4, 15.0, 600.0


@contextlib.contextmanager
def progress_display(name: str, shown: bool) -> Iterator[tuple[Callable[[int, int], None], Callable[[str], None]]]:
    """Yields what to tell of progress, and what to tell any other news."""
    console = Console(stderr=True, quiet=not shown, markup=False, highlight=False, emoji=False)
    left = TextColumn("{task.fields[left]}", markup=False)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), left
    live = shown and (console.is_terminal or console.is_jupyter)
    bar = Progress(*columns, console=console, transient=True, disable=not live)
    task = bar.add_task(name, total=None, left="starting")
    history: collections.deque[tuple[float, int]] = collections.deque()
    began, next_line = 0.0, _FIRST_LINE_SECONDS

    def update(done: int, needed: int) -> None:
        nonlocal began, next_line
        began = began if done else time.monotonic()
        history.append((elapsed := time.monotonic() - began, done))
        # The pace is taken from the later half of the run, which leaves out the start of the workers.
        while len(history) > _FEWEST_REPORTS and history[0][0] < max(elapsed / 2, elapsed - _LONGEST_MEMORY):
            history.popleft()
        then, before = history[0]
        is_steady = done > before and (then >= elapsed / 2 or elapsed > _SECONDS_TO_SETTLE)
        seconds = min(1e9, (elapsed - then) * (needed - done) / (done - before)) if is_steady else None
        text = "starting" if seconds is None else f"{datetime.timedelta(seconds=round(seconds))} left"
        bar.update(task, completed=done, total=needed, left=text if done < needed else "writing results")
        if not live and elapsed >= next_line and seconds is not None:
            console.print(f"{name}: {done / needed:.0%} done, {text}")
            next_line = elapsed + min(_MOST_SECONDS_BETWEEN_LINES, max(2.0, elapsed / 2))

    with bar if live else contextlib.nullcontext():
        yield update, lambda text: console.print(text, soft_wrap=True)
