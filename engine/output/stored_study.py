"""A study as a manifest describes it, and the same study again from that manifest."""

import json
import platform

from rhosim.engine.errors import InputError
from rhosim.engine.hashing import canonical
from rhosim.engine.output.manifest import Manifest, ShownMeasure
from rhosim.engine.plugins.bundle import Bundle
from rhosim.engine.spec.design import column_name
from rhosim.engine.spec.opening import from_mapping
from rhosim.engine.spec.resolve import resolve
from rhosim.engine.spec.study import Study
from rhosim.engine.steps.registry import Registry
from rhosim.engine.versions import NUMERICAL_LIBRARIES, code_digest, versions

_RESOLVED_KEYS = ("seed", "level", "null_value", "keep_replicates", "figures")


def manifest_of(study: Study) -> Manifest:
    return Manifest(
        name=study.name,
        spec=study.plain_spec | {key: getattr(study.settings, key) for key in _RESOLVED_KEYS},
        defaults=json.loads(canonical(study.design.defaults)),
        cells=len(study.design),
        columns=study.design.columns,
        factors=[column_name(factor.name) for factor in study.design.factors if len(factor.levels) > 1],
        estimators={entry.label: {"use": entry.name, **entry.described_options} for entry in study.program.estimators},
        measures={
            one.label: ShownMeasure(ideal=one.ideal(study.program.level), is_in_units=one.is_in_units)
            for one in study.measures
        },
        versions={"python": platform.python_version(), **versions("rhosim", *NUMERICAL_LIBRARIES)},
        code=code_digest(),
        fingerprint=study.fingerprint,
        inputs=study.code_and_data_digest if study.is_replayable else None,
        input_files=study.input_files.digests,
        file_names=dict(study.file_names),
        plugins=dict(study.bundle.sources),
    )


def study_of(manifest: Manifest, registry: Registry, whose: str) -> Study:
    """With its plugins as they were. Refused if anything else that it depends on has changed."""
    if manifest.inputs is None:
        raise InputError(
            f"{whose} was run with functions from a notebook or script; give rhosim.replay the spec itself"
        )
    spec = from_mapping(manifest.spec | {"measures": None}, manifest.name)
    spec.bundle, spec.file_names = Bundle(manifest.plugins), manifest.file_names
    try:
        study = resolve(spec, registry)
    except InputError as error:
        advice = "If the study has moved, give its spec in place of its results folder."
        raise InputError(*error.problems, advice) from None
    if study.code_and_data_digest != manifest.inputs or study.input_files.changed_since(manifest.input_files):
        raise InputError(f"rhosim, its libraries or a data file have changed since {whose} was written; run it again")
    return study
