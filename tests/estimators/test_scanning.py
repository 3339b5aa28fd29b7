"""An edit changes a function's hash if, and only if, the function can reach it."""

import pytest

from rhosim.estimators.scanning.outline import outline_of
from rhosim.estimators.scanning.reach import Reach


def hashed(caller, callee="A = 1\ndef f(): return 1"):
    sources = {"kernels": "", "kernels.caller": caller, "kernels.callee": callee}
    outlines = {name: outline_of(text, "kernels") for name, text in sources.items()}
    return Reach(outlines.get).add("kernels.caller", "step").digest()


@pytest.mark.parametrize(
    "caller",
    [
        "from kernels import callee as other\ndef step(): return other.A",
        "from kernels import (\n    callee,  # a comment, with a comma\n)\ndef step(): return callee.f()",
        "import kernels.callee\ndef step(): return kernels.callee.f()",
        "from kernels.callee import f as g\ndef step(h=g): return h()",
        "from . import callee\ndef step(name): return getattr(callee, name)",
        "from kernels.callee import *\ndef step(): return f()",
        "def step():\n    from kernels.callee import f\n    return f()",
        "from kernels.callee import f\nTABLE = {'a': f}\ndef step(key): return TABLE[key]()",
        "from kernels.callee import f\ndef step(name): return globals()[name]()",
        "from kernels.callee import f\ndef step(fit): return fit('y ~ f(x)')",
        "from kernels.callee import f\nKNOWN = []\n@KNOWN.append\ndef g(): return f()\ndef step(): return KNOWN[0]()",
        "from kernels.callee import f\ndef step():\n    def inner(f): return f\n    return inner(f)()",
        "from kernels.callee import A\nclass K:\n    def get(self): return A\ndef step(): return K().get()",
    ],
)
def test_an_edit_is_seen_through_any_route(caller):
    assert hashed(caller) != hashed(caller, "A = 2\ndef f(): return 2")


PLAIN = """import numpy as np
K = 2
def helper(x): return x.mean()
def step(x):
    median = np.median(x)
    return K * helper(x) + median
"""


@pytest.mark.parametrize(
    "edited",
    [
        '"""About."""\n# a comment\n' + PLAIN.replace("    median =", '    """Words."""\n\n    median  ='),
        "from scipy import stats\nTRIM = 0.1\n"
        + PLAIN
        + "@rhosim.estimator\ndef other(x): return stats.trim_mean(x, TRIM)",
        PLAIN + "def median(x): return 0\ndef mean(x): return 0",
        PLAIN + "if __name__ == '__main__':\n    print(step([1]))",
    ],
)
def test_what_is_not_reached_changes_nothing(edited):
    assert hashed(edited) == hashed(PLAIN)


@pytest.mark.parametrize(
    "edited", [PLAIN.replace("2", "3"), PLAIN + "K += 1", PLAIN + "np.seterr('raise')", "import patches\n" + PLAIN]
)
def test_a_statement_with_an_effect_counts(edited):
    assert hashed(edited) != hashed(PLAIN)
