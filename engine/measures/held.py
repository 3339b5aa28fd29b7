"""The fits that a run has in memory, and the parts that they add up to."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from rhosim.engine.measures.fits import Fits, joined
from rhosim.engine.measures.parts import Parts, aligned_blocks
from rhosim.engine.measures.stretches import Stretches
from rhosim.engine.measures.tally import Tally, parts_as_tallied
from rhosim.engine.measures.tracks import SeriesIndex
from rhosim.engine.steps.cell import Truths
from rhosim.engine.steps.outcomes import Outcome, outcome_of
from rhosim.engine.steps.program import Program


class HeldFits:
    """They may overlap. Then one that succeeded is preferred to one that ran out of time."""

    def __init__(self, program: Program, index: SeriesIndex) -> None:
        self._program, self._index = program, index
        self._of_series: dict[int, list[Fits]] = defaultdict(list)
        self.replicates = 0

    def add(self, fits: Iterable[Fits]) -> None:
        for one in fits:
            self._of_series[one.series].append(one)
            self.replicates += len(one.replicates)

    def clear(self) -> None:
        self._of_series.clear()
        self.replicates = 0

    def stretches(self) -> Stretches:
        return Stretches.of((one.series, one.replicates) for each in self._of_series.values() for one in each)

    def outcome(self, series: int, replicates: range) -> tuple[Outcome, Truths]:
        """The replicates start at a block, and must all be held."""
        pieces, reached = [], replicates.start
        for one in sorted(self._of_series[series], key=lambda one: (one.replicates.start, one.time_limit)):
            if reached in one.replicates and reached < replicates.stop:
                pieces.append(one.cut_to(reached, replicates.stop))
                reached = pieces[-1].replicates.stop
        assert reached == replicates.stop
        whole = pieces[0] if len(pieces) == 1 else joined(pieces)
        return outcome_of(whole.output, replicates, self._program.block_size), whole.truths

    def parts(self, wanted: Stretches, limit: int) -> Parts:
        """`limit` is the study's number of replicates. The baseline's fits must be held too."""
        program, index = self._program, self._index
        tallies = []
        baseline: tuple[tuple[int, range], Outcome] | None = None
        for series, stretch in wanted.each():
            for node in _nodes(stretch, program.block_size, limit):
                if program.baseline is not None:
                    whose = index.of(index.cell(series), program.baseline), node
                    baseline = baseline if baseline and baseline[0] == whose else (whose, self.outcome(*whose)[0])
                tally = Tally(program, program.is_irregular[index.estimator(series)])
                tally.add(*self.outcome(series, node), baseline[1] if baseline else None)
                tallies.append((series, node, tally))
        return parts_as_tallied(tallies)


def _nodes(stretch: range, size: int, limit: int) -> Iterator[range]:
    """The fewest ranges that a part may have. The last of a study may be cut short."""
    while stretch:
        blocks = len(stretch) // size if stretch.stop < limit else 2 * len(stretch[::size])
        length = size * aligned_blocks(stretch.start // size, blocks)
        yield stretch[:length]
        stretch = stretch[length:]
