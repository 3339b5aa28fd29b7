"""Running nodes over a window of replicates: a whole block, or as few as keeps their rows small."""

import contextlib
import copy
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numba.core.errors import NumbaWarning

from rhosim.engine.steps.forms.compiled import held
from rhosim.engine.steps.graph import Node
from rhosim.engine.steps.outcomes import Outcome, from_block, from_rows, join, reason
from rhosim.engine.steps.streams import Draws

_IMMUTABLE = (float, int, str, tuple, np.generic, type(None))
_FAILURES = (Exception, SystemExit)
_heard: list[str] = []


@contextlib.contextmanager
def listening() -> Iterator[None]:
    """Collect warnings, so that each is counted against its replicate and none is printed."""
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        for unrelated_to_the_data in (ResourceWarning, DeprecationWarning, ImportWarning, NumbaWarning):
            warnings.simplefilter("ignore", unrelated_to_the_data)
        warnings.showwarning = lambda message, *_, **__: _heard.append(reason(message))
        yield


class _WarnedSomewhere(Exception):
    """A block step warned, and it takes single replicates to tell for which."""


class Window:
    """Consecutive replicates of one block. A quantity is an array or list over them, or else one shared value."""

    def __init__(self, draws: Draws, replicates: range | None = None, whole: "Window | None" = None) -> None:
        self.draws = draws
        self.replicates = replicates or range(draws.block * draws.size, (draws.block + 1) * draws.size)
        self._whole = whole
        self._values: dict[Node, Any] = {}
        self._warnings: dict[Node, list[tuple[int, str]]] = {}

    def part(self, replicates: range) -> "Window":
        """A window on some of these replicates, which shares only what is drawn for whole blocks."""
        return Window(self.draws, replicates, self._whole or self)

    def outcome(self, node: Node) -> Outcome:
        """Run an estimator. Whatever goes wrong counts against the replicates in which it does."""
        outcome = Outcome(self.replicates)
        try:
            if node.step.block:
                outcome.estimates = from_block(self._value(node), len(self.replicates), node.estimand)
            else:
                outcome.estimates = from_rows(self._run_rows(node, outcome), node.estimand)
        except _FAILURES as error:
            if len(self.replicates) > 1:
                return join([self.part(range(one, one + 1)).outcome(node) for one in self.replicates])
            outcome.fail(self.replicates.start, error)
        for window in (self, self._whole):
            if window and window._warnings:
                heard = (item for source in node.lineage for item in window._warnings.get(source, ()))
                outcome.warnings += [item for item in heard if item[0] in self.replicates]
        return outcome

    def quantity(self, node: Node, output: int) -> Any:
        return self._value(node)[output]

    def forget(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            self._values.pop(node, None)
            if self._whole:
                self._whole._values.pop(node, None)

    def bytes_per_replicate(self) -> int:
        """The size of the rows that this window has drawn."""
        outputs = (value for node, value in self._values.items() if node.needs_rows and type(value) is tuple)
        firsts = (column[0] for columns in outputs for column in columns if isinstance(column, list | np.ndarray))
        return sum(32 * len(first) if isinstance(first, list) else getattr(first, "nbytes", 1000) for first in firsts)

    def _value(self, node: Node) -> Any:
        if node not in self._values:
            try:
                self._values[node] = self._compute(node)
            except _FAILURES as error:
                self._values[node] = error
        value = self._values[node]
        if isinstance(value, _FAILURES):
            raise value.with_traceback(_deepest_frames(value))
        return value

    def _compute(self, node: Node) -> Any:
        if node.whole_blocks and self._whole:
            first = self.replicates.start - self._whole.replicates.start
            try:
                return _cut(self._whole._value(node), slice(first, first + len(self.replicates)))
            except _FAILURES:
                # One bad replicate must not fail an estimator's whole block: each is then tried alone.
                if node.step.gives or len(self.replicates) > 1:
                    raise
        gives = node.step.gives
        if node.step.block:
            result = self._run_block(node)
            return _block_outputs(result, node, len(self.replicates)) if gives else result
        results = self._run_rows(node, None)
        if node.step.users and not node.step.jit:
            return tuple([result[name] for result in results] for name in gives)
        return (results,) if len(gives) == 1 and not node.step.jit else tuple(map(list, zip(*results, strict=True)))

    def _run_block(self, node: Node) -> Any:
        arguments = node.constants.copy()
        for name, (parent, output) in node.inputs.items():
            column = self._value(parent)[output]
            arguments[name] = np.asarray(column) if type(column) is list else column
        if node.step.users:
            arguments = {name: copy.copy(value) for name, value in arguments.items()}
        if "size" in node.step.arguments and "size" not in arguments:
            arguments["size"] = len(self.replicates)
        if "draws" in node.step.arguments and "draws" not in arguments:
            arguments["draws"] = self.draws
        if "rng" in node.step.arguments:
            arguments["rng"] = self.draws.generator(
                node.stream_name + (f" {self.replicates.start}" if self._whole else "")
            )
        _heard.clear()
        result = node.function(**arguments)
        if _heard:
            if len(self.replicates) > 1 and not node.whole_blocks:
                raise _WarnedSomewhere
            self._warnings[node] = [(self.replicates.start, text) for text in _heard]
        return result

    def _run_rows(self, node: Node, outcome: Outcome | None) -> list[Any]:
        """Call a step for each replicate. An exception is noted in `outcome`, where there is one to note it in."""
        function, results = node.function, []
        names = sorted(node.step.arguments, key=lambda name: node.step.jit and name != "rng")
        by_name = any(argument.kind is argument.KEYWORD_ONLY for argument in node.step.arguments.values())
        heard = self._warnings[node] = []
        columns = [self._column(node, name) for name in names]
        _heard.clear()
        for replicate, *values in zip(self.replicates, *columns, strict=False):
            try:
                result = function(**dict(zip(names, values, strict=True))) if by_name else function(*values)
                results.append(_snapshot(result) if type(result) is dict else result)
            except _FAILURES as error:
                if outcome is None:
                    raise
                outcome.fail(replicate, error)
                results.append(None)
            if _heard:
                heard += [(replicate, text) for text in _heard]
                _heard.clear()
        return results

    def _column(self, node: Node, name: str) -> Iterable[Any]:
        """An argument's value for each replicate. Users' functions get copies, which they are free to change."""
        if name == "rng":
            return node.stream.at_each(self.replicates, held(node.stream.rng) if node.step.jit else node.stream.rng)
        column = self.quantity(*node.inputs[name]) if name in node.inputs else None
        if isinstance(column, np.ndarray) and column.ndim == 1:
            return column.tolist()  # type: ignore[no-any-return]
        if not isinstance(column, list | np.ndarray):
            value = node.constants.get(name, column)
            column = [np.array(value) if node.step.jit and isinstance(value, list) else value] * len(self.replicates)
        if not node.step.users or isinstance(column[0], _IMMUTABLE):
            return column
        arrays = isinstance(column, np.ndarray) or set(map(type, column)) == {np.ndarray}
        return map(np.ndarray.copy if arrays else copy.deepcopy, column)


def _snapshot(result: dict[str, Any]) -> dict[str, Any]:
    """A function may fill the same arrays again on its next call."""
    return {
        name: value.copy()
        if type(value) is np.ndarray
        else value
        if isinstance(value, _IMMUTABLE)
        else copy.deepcopy(value)
        for name, value in result.items()
    }


def _block_outputs(result: Any, node: Node, size: int) -> tuple[Any, ...]:
    gives = node.step.gives
    if not node.step.users:
        return (result,) if len(gives) == 1 else tuple(result)
    outputs = tuple(result[name] for name in gives)
    for name, output in zip(gives, outputs, strict=True):
        if isinstance(output, list | np.ndarray) and len(output) != size:
            raise ValueError(f"in the block form '{name}' needs one entry for each of the `size` replicates")
    if "truth" not in gives:
        return outputs
    return tuple(_spread(out, size) if name == "truth" else out for name, out in zip(gives, outputs, strict=True))


def _spread(truth: Any, size: int) -> Any:
    if isinstance(truth, Mapping):
        return {name: _spread(value, size) for name, value in truth.items()}
    return np.broadcast_to(truth, size).copy()


def _cut(value: Any, replicates: slice) -> Any:
    if isinstance(value, list | np.ndarray):
        return value[replicates]
    if isinstance(value, Mapping):
        return {name: _cut(item, replicates) for name, item in value.items()}
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(_cut(item, replicates) for item in value)
    return value


def _deepest_frames(error: BaseException) -> Any:
    """An error's traceback without this module's frames, which would pile up each time it is raised again."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename == __file__:
        frames = frames.tb_next
    return frames
