"""The four papers"""

from benchmarks.timing import Row, command, duration, marginal, scratch

AUTHORS_SCRIPT = 0.175  # seconds for a replicate of Fig. 7, on another machine


def rows():
    ours = marginal("trait_recovery", 3000)
    ratio = AUTHORS_SCRIPT / ours
    yield Row(
        "a replicate of `trait_recovery`",
        f"{duration(ours)}, {ratio:,.0f} × the authors' 175 ms",
        "5,000 ×",
        ratio >= 5000,
    )
    times = []
    for _ in range(2):  # the first may have to compile
        with scratch() as out:
            times.append(command("papers", "--out", out).seconds)
    yield Row("`make papers`, from an empty folder", duration(min(times)), "90 s", min(times) <= 90)
