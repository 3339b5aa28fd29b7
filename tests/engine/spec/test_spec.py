"""Bad specs are refused with their cause and place; specs as people save them are read."""

import pytest
from helpers import write

import rhosim

GOOD = """\
description: A café's study
model: missing
replicates: 1e3
design:
  rho: [0.1, 0.5]
  n_xy: 25
  n_x: [0, 10]
estimators: [pearson, anderson]
"""
BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(12))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("replicates:", "replicats:", "spec.yaml:3: replicats: unknown key; did you mean 'replicates'?"),
        ("missing", "mising", "spec.yaml:2: model: unknown model 'mising'; did you mean 'missing'?"),
        ("anderson]", "andersen]", "did you mean 'anderson'?"),
        ("anderson]", "{anderson: {dof: 1}}]", "unknown option; did you mean 'ddof'?"),
        ("anderson]", "pearson]", "'pearson' is repeated"),
        (
            "n_xy: 25",
            "n_xy: 25\n  n_xy: 30",
            "spec.yaml:7: design.n_xy: this key is repeated; it is first at spec.yaml:6",
        ),
        ("0.5]", "1.5]", "spec.yaml:5: design.rho[1]: must be at most 1, not 1.5"),
        ("25", "2.5", "design.n_xy: must be a whole number, not 2.5"),
        ("25", "true", "must be a whole number, not true"),
        ("[0, 10]", "[]", "design.n_x: it is empty"),
        ("[0, 10]", "[10, 1e1]", "design.n_x[1]: the level 10 is repeated"),
        ("[0, 10]", "[1,000]", "with no quotes, comma"),
        ("  n_xy: 25\n", "", "needs a value for 'n_xy'"),
        ("n_xy: 25", "n_xy: 25\n  _case: {a: {ddof: 1}}", "'_case' begins with an underscore"),
        ("1e3", "0", "must be at least 1"),
        ("1e3", "{until: {rmse: 1e-3}, max: 1e4}", "did you mean 'rmse_mcse'?"),
        ("1e3", "{until: {rmse_diff_mcse: 1e-3}, max: 1e4}", "a contrast needs a `baseline`"),
        ("1e3", "1e3\nbaseline: person", "did you mean 'pearson'?"),
        ("1e3", "1e3\ncommon_draws: [nx]", "did you mean 'n_x'?"),
        ("1e3", "1e3\nexclude: [{rho: 0.3}]", "0.3 is not a level of rho"),
        ("1e3", "1e3\nfigures: [halpern_fig55]", "did you mean 'halpern_fig5'?"),
        ("1e3", "1e3\nfigures: [{plot: lines, y: rsme}]", "did you mean 'rmse'?"),
        ("1e3", "1e3\nfigures: [{plot: lines, name: ../x}]", "a file's name"),
        ("1e3", "1e3\nplugins: [absent.py]", "absent.py: cannot be read"),
        ("1e3", "!!python/object/apply:os.mkdir [made]", "tags"),
        ("  rho", "\trho", "not valid YAML"),
        ("[0, 10]\n", f"{list(range(1001))}\n  ddof: [0, 1]\n", None),
        ("25\n  n_x: [0, 10]", f"{list(range(3, 1004))}\n  n_x: {list(range(1001))}", "the limit is 1,000,000"),
        ("model", BOMB + "model", "counting what its aliases expand to"),
        ("model", "#" * 3_000_000 + "\nmodel", "larger than the limit of 2 MB"),
        ("1e3", "[" * 100 + "]" * 100, "nested more than 20 deep"),
        (GOOD, "", "a spec is a mapping"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_a_mistake_is_refused_with_its_cause(command, tmp_path, old, new, message):
    write(tmp_path / "spec.yaml", GOOD.replace(old, new, 1))
    printed = command("run" if message else "check", "spec.yaml")
    assert printed.status == (2 if message else 0)
    assert (message or "") in printed.err
    assert [path.name for path in tmp_path.iterdir()] == ["spec.yaml"]


def test_all_mistakes_are_given_at_once(tmp_path):
    text = GOOD.replace("0.5]", "1.5]").replace("25", "2.5").replace("anderson", "andersen") + "sed: 1\nbaseline: x\n"
    with pytest.raises(rhosim.InputError) as refused:
        rhosim.check(write(tmp_path / "spec.yaml", text))
    assert len(refused.value.problems) == 5


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_spec_saved_on_any_system_is_the_same(tmp_path, encoding, newline):
    (tmp_path / "saved.yaml").write_text(GOOD, encoding=encoding, newline=newline)
    assert rhosim.check("saved.yaml").fingerprint == rhosim.check(write(tmp_path / "clean.yaml", GOOD)).fingerprint


def test_labels_move_parameters_together_and_stay_text(run, tmp_path):
    sizes = "  extra: {no: {n_xy: 25, n_x: 0}, 1.50: {n_xy: 20, n_x: 9}}\nexclude: [{rho: 0.1, extra: no}]\n"
    summary = run(write(tmp_path / "spec.yaml", GOOD.replace("  n_xy: 25\n  n_x: [0, 10]\n", sizes))).summary
    cells = summary.filter(estimator="pearson").select("rho", "extra", "n_xy", "n_x").rows()
    assert cells == [(0.1, "1.50", 20, 9), (0.5, "no", 25, 0), (0.5, "1.50", 20, 9)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.yaml"], "no such spec file"),
        (["anderson_gird"], "did you mean 'anderson_grid'?"),
        (["anderson_grid", "--out", "file/out"], "cannot write the results there"),
        (["anderson_grid", "--out", "file"], "it is a file"),
        (["anderson_grid", "--set", "design.rho=2"], "--set: design.rho: must be at most 1"),
        (["anderson_grid", "--set", "design.rho"], "KEY=VALUE"),
        (["anderson_grid", "--replicates", "many"], "--replicates: replicates: must be a whole number"),
        (["anderson_grid", "--jobs", "0"], "--jobs must be from 1"),
        (["anderson_grid", "--shard", "0/2"], "I from 1 to N"),
    ],
)
def test_bad_arguments_are_refused(command, tmp_path, arguments, message):
    write(tmp_path / "file", "")
    printed = command("run", *arguments)
    assert printed.status == 2 and message in printed.err
