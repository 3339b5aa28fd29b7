"""Running studies from Python. The command line calls the same functions."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path

from rhosim.engine.errors import InputError, RunError, nearest
from rhosim.engine.output.folder import Folder
from rhosim.engine.output.manifest import MANIFEST, read_manifest
from rhosim.engine.output.results import Results, load
from rhosim.engine.output.stored_study import study_of
from rhosim.engine.run import replay as replaying
from rhosim.engine.run import run as running
from rhosim.engine.run.shards import parse_shard
from rhosim.engine.run.workers.pools import worker_count
from rhosim.engine.run.workers.supervision import CRASHED
from rhosim.engine.spec.opening import Spec, from_file, from_mapping
from rhosim.engine.spec.resolve import resolve
from rhosim.engine.spec.study import Study
from rhosim.estimators.scanning.ours import PACKAGE_ROOT
from rhosim.experiments.catalogue import full_registry
from rhosim.progress import progress_display
from rhosim.scripts.plots.catalogue import check_figures
from rhosim.scripts.plots.defaults import USUAL_PLOT_COUNT
from rhosim.scripts.report.painters import Painters
lazy from rhosim.scripts.report.publish import publish

AnyPath = str | os.PathLike[str]
AnySpec = AnyPath | Mapping[str, object]


def bundled_specs() -> dict[str, Path]:
    return {path.stem: path for path in sorted((PACKAGE_ROOT / "configs").glob("*.yaml"))}


def open_spec(spec: AnySpec, replicates: float | None = None, changes: Mapping[str, object] | None = None) -> Spec:
    opened = from_mapping(spec) if isinstance(spec, Mapping) else from_file(_spec_file(Path(spec)))
    for path, value in {**(changes or {}), **({} if replicates is None else {"replicates": replicates})}.items():
        opened.set(path, value, "set")
    return opened


def resolved(spec: Spec) -> Study:
    return resolve(spec, full_registry(), check_figures)


def check(spec: AnySpec, *, set: Mapping[str, object] | None = None) -> Study:
    """Resolve a spec and try a user's steps, without running it. Raises InputError with all its mistakes."""
    study = resolved(open_spec(spec, None, set))
    running.rehearse_here(study)
    return study


def run(
    spec: AnySpec,
    out: AnyPath | None = None,
    *,
    jobs: int | None = None,
    replicates: float | None = None,
    set: Mapping[str, object] | None = None,
    figures: bool = True,
    scheduler: str | None = None,
    fresh: bool = False,
    progress: bool = True,
) -> Results:
    """Run a study, or what is missing of it, and return its results.

    `spec` is a path, a bundled name or a mapping; a mapping may hold marked functions in place of their names.
    `out` defaults to results/NAME, and `jobs` to all cores. `set` changes the spec, as in {"design.rho": [0.2]}.
    `fresh` discards the parts that are stored of it, and computes them again.
    """
    study = resolved(open_spec(spec, replicates, set))
    results = execute(
        study, out, jobs=jobs, figures=figures, scheduler=scheduler, fresh=fresh, progress=progress
    ).results
    assert results is not None
    return results


def execute(
    study: Study,
    out: AnyPath | None,
    *,
    jobs: int | None = None,
    figures: bool = True,
    shard: str | None = None,
    scheduler: str | None = None,
    fresh: bool = False,
    progress: bool = True,
    painters: Painters | None = None,
) -> running.Run:
    """`painters` lets several studies share the processes that draw their figures."""
    workers = worker_count(jobs)
    with contextlib.ExitStack() as stack:
        if painters is None:
            painters = stack.enter_context(Painters(workers))
        if figures and shard is None:
            asked = study.settings.figures
            painters.prepare_for(USUAL_PLOT_COUNT if asked is None else len(asked))
        update, say = stack.enter_context(progress_display(study.name, progress))
        return running.run(
            study,
            Path("results", study.name) if out is None else Path(out).expanduser(),
            jobs=workers,
            shard=None if shard is None else parse_shard(shard),
            scheduler=scheduler,
            fresh=fresh,
            progress=update,
            say=say,
            finish=lambda folder: publish(folder, painters) if figures else None,
        )


def plot(folder: AnyPath, spec: AnySpec | None = None, *, jobs: int | None = None) -> Results:
    """Draw the figures and the report of a finished run again; with `spec`, the figures that it now asks for."""
    results = Results(Path(folder))
    target = Folder(Path(folder))
    changed = {} if spec is None else {"figures": resolved(open_spec(spec)).settings.figures}
    try:
        with Painters(worker_count(jobs)) as painters, target.locked():
            target.manifest.spec = results.spec | changed
            target.save()
            publish(target, painters)
    except OSError as error:
        raise RunError(f"cannot write to {folder}: {error.strerror}") from None
    return Results(Path(folder))


def replay(source: AnySpec, cell: Mapping[str, object] | str = "", replicate: int = 0) -> replaying.Replay:
    """The `data` and `estimates` of one replicate, counted from 0. `source` is a results folder or a spec."""
    manifest = None if isinstance(source, Mapping) else read_manifest(Path(source) / MANIFEST)
    study = study_of(manifest, full_registry(), str(source)) if manifest else resolved(open_spec(source))
    wanted = replaying.parse_cell(cell, study) if isinstance(cell, str) else cell
    is_finished = manifest is not None and manifest.complete
    may_crash = is_finished and load(source).failures["reason"].str.contains(CRASHED).any()  # type: ignore[arg-type]
    return replaying.replay(study, replaying.find_cell(study, wanted), replicate, may_crash)


def _spec_file(path: Path) -> Path:
    bundled = bundled_specs()
    if path.exists() and not path.is_dir():
        return path
    if str(path) in bundled:
        return bundled[str(path)]
    for candidate in (Path(f"{path}.yaml"), path / f"{path.name}.yaml"):
        if os.path.isfile(candidate):  # noqa: PTH113
            return candidate
    hint = "" if path.suffix or len(path.parts) > 1 else f" or bundled study; {nearest(path, bundled)}"
    raise InputError(f"{path}: there is no such spec file{hint}")
