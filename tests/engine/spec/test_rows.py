"""Designs as rows, from the spec or a file."""

import pytest
from helpers import write

import rhosim

ROWS = [{"rho": 0.25, "n_xy": 10, "n_x": 0}, {"rho": -0.5, "n_xy": 1200, "n_x": 0}]
SPEC = {"model": "missing", "estimators": ["pearson"], "replicates": 50}


def cells(design):
    return rhosim.check(SPEC | {"design": design}).design.frame()


def test_rows_are_not_crossed_with_each_other_but_are_with_other_factors():
    found = cells({"case": [{"n_xy": 10, "n_x": 0}, {"n_xy": 20, "n_x": 5}], "rho": [0.1, 0.2]})
    assert found.select("case", "n_xy", "n_x", "rho").rows() == [
        ("n_xy=10, n_x=0", 10, 0, 0.1),
        ("n_xy=10, n_x=0", 10, 0, 0.2),
        ("n_xy=20, n_x=5", 20, 5, 0.1),
        ("n_xy=20, n_x=5", 20, 5, 0.2),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "rho,n_xy,n_x\n0.25,10,0\n-0.5,1200,0\n",
        "\ufeffrho;n_xy;n_x\r\n0,25;10;0\r\n-0,5;1200;0\r\n;;\r\n",
        '"","rho","n_xy","n_x"\n"1",0.25,10,0\n"2",-0.5,1.2e+03,0\n',
        "Table 1\n\nrho,n_xy,n_x\n.25,10,0\n-.5,1200.0,0",
    ],
    ids=["plain", "a German spreadsheet's", "R's", "with a title"],
)
def test_a_file_gives_the_same_cells_as_rows_in_the_spec(tmp_path, text):
    (tmp_path / "rows.csv").write_bytes(text.encode())
    assert cells("rows.csv").select("rho", "n_xy", "n_x").to_dicts() == ROWS
    assert cells({"scenario": "rows.csv"}).equals(cells(ROWS))


def test_labels_in_a_file_stay_as_they_were_typed(tmp_path):
    write(tmp_path / "rows.csv", "case,rho\n1.1,0.2\n1.10,0.3\n007,0.4\n")
    assert cells({"case": "rows.csv", "n_xy": 10, "n_x": 0})["case"].to_list() == ["1.1", "1.10", "007"]


def test_rows_draw_what_the_crossed_design_does_and_the_folder_holds_them(run, tmp_path):
    file = write(tmp_path / "rows.csv", "rho,n_xy,n_x\n0.25,10,0\n-0.5,1200,0\n")
    results = run(SPEC | {"design": "rows.csv"})
    crossed = run(SPEC | {"design": {"rho": [0.25, -0.5], "n_xy": [10, 1200], "n_x": 0}})
    assert results.summary["mean"].to_list() == crossed.summary["mean"][[0, 3]].to_list()
    file.unlink()
    assert rhosim.check(rhosim.load(results.folder).spec).design.frame().equals(cells(ROWS))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rho,n_xy,n_x\n0.2,10,0\n0.2,10,0\n", "is repeated"),
        ("rho,nxy,n_x\n0.2,10,0\n", "did you mean 'n_xy'?"),
        ("rho,n_xy,n_x\n0.2,10,0\n(0.5),10,0\n", "(0.5)"),
        ("rho,n_xy,n_x\n0.2,10,0\n0.3,,0\n", "needs a value for 'n_xy'"),
        ("rho,n_xy,n_x\n0.2,10,0\n0,3,10,0\n", "beyond the header"),
        ("rho,n_xy,n_x\n", "no rows"),
    ],
)
def test_a_mistake_in_the_file_is_refused(tmp_path, text, message):
    write(tmp_path / "rows.csv", text)
    with pytest.raises(rhosim.InputError) as refused:
        cells("rows.csv")
    assert message in str(refused.value)
