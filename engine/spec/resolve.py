"""From a spec to a study. Every mistake that can be found is found before any work."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from rhosim.engine.errors import InputError, nearest
from rhosim.engine.measures.formulas import CONTRAST_MEASURES
from rhosim.engine.plugins import decorators
from rhosim.engine.plugins.bundle import Bundle, read_bundle
from rhosim.engine.plugins.inputs import files_read, input_digests
from rhosim.engine.plugins.loading import Definitions, load
from rhosim.engine.plugins.probe import probed
from rhosim.engine.spec.binding import Binder, Request, open_arguments, read_requests
from rhosim.engine.spec.design import Design, exclude, read_design
from rhosim.engine.spec.opening import Spec
from rhosim.engine.spec.settings import Settings, read_settings
from rhosim.engine.spec.study import Study
from rhosim.engine.spec.values import BAD, Checker
from rhosim.engine.steps.definitions import Model, Registry, Step
from rhosim.engine.steps.graph import Cell, Graph, Program, usable

MOST_SERIES = 5_000_000  # cells times estimators
_PROBES = 200
_NO_MODEL = Model("", lambda: None)


def resolve(spec: Spec, registry: Registry) -> Study:
    checker = Checker(spec.document, spec.locate)
    settings = read_settings(checker)
    with files_read() if settings.plugins else contextlib.nullcontext(set[Path]()) as opened:
        bundle, plugins = _load_plugins(checker, spec, settings)
        own = Definitions(plugins.models | spec.functions.models, plugins.estimators | spec.functions.estimators)
    model = _find_model(checker, settings, own, registry)
    requests = _find_estimators(checker, settings, model, own, registry) if model is not _NO_MODEL else []
    reductions = [step for known in registry.models.values() for step in known.reductions]
    options = open_arguments(step for request in requests for step in request.candidates)
    if model is _NO_MODEL:
        design = Design([], {}, np.empty((0, 0), dtype=np.int64))
    else:
        design = read_design(checker, settings.design, model.arguments, options, model.name)
        exclude(checker, design, settings.exclude)
    sound = not any(value is BAD for factor in design.factors for level in factor.levels for value in level.values())
    if len(design) and sound and model.arguments.keys() <= design.parameters(0).keys():
        with files_read() if model.users else contextlib.nullcontext(set[Path]()) as also_opened:
            model = _try_model(checker, model, design)
        opened |= also_opened
    binder = Binder(model, reductions, {*model.arguments, *(name for f in design.factors for name in f.parameters)})
    estimators = tuple(binder.bind(checker, request) for request in requests if binder.drawn)
    labels = [request.label for request in requests]
    program = Program(
        binder.drawn,
        binder.reduced,
        model.truth,
        estimators,
        labels.index(settings.baseline) if settings.baseline in labels else None,
        model.block_size,
        settings.level,
        settings.null_value,
        settings.keep_replicates,
        checker.files,
    )
    if not spec.document.problems and len(design):
        _check_parameters_are_used(checker, design, {*model.arguments, *binder.used_parameters(estimators)})
        _check_truth(checker, program, design)
    if model is not _NO_MODEL:
        _check_references(checker, settings, design, labels)
    for index, entry in enumerate(settings.figures or []):
        try:
            registry.check_figure(entry, [name for f in design.factors for name in f.columns()], labels, settings)
        except InputError as error:
            for problem in error.problems:
                checker.refuse(("figures", index), problem)
    spec.document.refuse_if_wrong()
    inputs = input_digests(bundle, opened, _argument_values(design, program)) if bundle.sources else []
    plain = spec.with_absolute_paths(checker.paths)
    return Study(spec.name, plain, bool(spec.changed), settings, design, model, program, bundle, inputs)


def _load_plugins(checker: Checker, spec: Spec, settings: Settings) -> tuple[Bundle, Definitions]:
    if not settings.plugins:
        return Bundle({}), Definitions()
    paths = [spec.locate(name, ("plugins", index)) for index, name in enumerate(settings.plugins)]
    try:
        bundle = spec.bundle or read_bundle(list(dict.fromkeys(paths)))
        return bundle, load(bundle)
    except InputError as error:
        checker.refuse(("plugins",), str(error))
        raise InputError(*checker.document.problems) from None


def _find_model(checker: Checker, settings: Settings, own: Definitions, registry: Registry) -> Model:
    models = {**decorators.session_models, **registry.models, **own.models}
    if settings.model in models:
        return models[settings.model]
    if settings.model:
        checker.refuse(("model",), f"unknown model '{settings.model}'; {nearest(settings.model, models)}")
    elif isinstance(checker.document.data, dict) and (settings.design or settings.estimators or not settings.figures):
        checker.refuse((), f"the spec needs a `model`; {nearest('', models)}")
    return _NO_MODEL


def _find_estimators(
    checker: Checker, settings: Settings, model: Model, own: Definitions, registry: Registry
) -> list[Request]:
    others = [step for known in registry.models.values() if known is not model for step in known.estimators]
    users: dict[str, Step] = decorators.session_estimators | own.estimators
    requests = read_requests(checker, settings.estimators, [*model.estimators, *users.values(), *others])
    for request in requests:
        first = request.candidates[0]
        if first.users or first in model.estimators:
            request.candidates = [first]
        if first in model.estimators and first.name in own.estimators:
            message = f"'{first.name}' is both yours and an estimator of the model '{model.name}'; rename yours"
            checker.refuse(request.place, message)
    return requests


def _try_model(checker: Checker, model: Model, design: Design) -> Model:
    def cell(index: int) -> Cell:
        parameters = design.parameters(index)
        return {name: usable(parameters[name], checker.files) for name in model.arguments}

    if model.users:
        try:
            return probed(model, map(cell, np.linspace(0, len(design) - 1, _PROBES).round().astype(int)))
        except ValueError as error:
            checker.refuse(("model",), str(error))
    mistakes: dict[str, int] = {}
    for index in range(len(design)) if model.check else ():
        try:
            model.check(model.parameters(**cell(index)))  # type: ignore[misc]
        except ValueError as error:
            if mistakes.setdefault(str(error), index) == index:
                checker.refuse(("design",), f"{error} (cell {design.name(index) or 1})")
    return model


def _check_parameters_are_used(checker: Checker, design: Design, used: set[str]) -> None:
    for factor in design.factors:
        for name in set(factor.parameters) - used:
            checker.refuse(
                ("design", factor.name), f"neither the model nor an estimator takes '{name}' from the design"
            )


def _check_truth(checker: Checker, program: Program, design: Design) -> None:
    names = [*design.parameters(0), *program.drawn]
    for source in program.truth.values():
        if isinstance(source, str) and source not in names:
            checker.refuse(("model",), f"its truth '{source}' is not a parameter; {nearest(source, names)}")
            return
    try:
        for position, factor in enumerate(design.factors):
            if any(source in factor.parameters for source in program.truth.values()):
                for cell in np.unique(design.cells[:, position], return_index=True)[1].tolist():
                    Graph(program, "").truth(design.parameters(cell))
        Graph(program, "").truth(design.parameters(0))
    except (TypeError, ValueError):
        checker.refuse(("model",), "its truth must be a number, or a mapping from estimands to numbers")


def _check_references(checker: Checker, settings: Settings, design: Design, labels: list[str]) -> None:
    if settings.baseline and labels and settings.baseline not in labels:
        checker.refuse(
            ("baseline",), f"'{settings.baseline}' is not in `estimators`; {nearest(settings.baseline, labels)}"
        )
    for target in settings.until:
        if target.removesuffix("_mcse") in CONTRAST_MEASURES and not settings.baseline:
            checker.refuse(("replicates", "until", target), "a contrast needs a `baseline`")
    known = [*(name for factor in design.factors for name in factor.columns()), *design.defaults]
    for index, name in enumerate(settings.common_draws):
        if name not in known:
            checker.refuse(("common_draws", index), f"'{name}' is not in the design; {nearest(name, known)}")
    if len(design) * len(labels) > MOST_SERIES:
        checker.refuse(("design",), f"its cells times its estimators are over the limit of {MOST_SERIES:,}")


def _argument_values(design: Design, program: Program) -> Iterator[Any]:
    defaults = (
        {name: a.default for name, a in one.step.arguments.items()} | {**one.options} for one in program.estimators
    )
    for named in (*(level for factor in design.factors for level in factor.levels), design.defaults, *defaults):
        yield from named.values()
