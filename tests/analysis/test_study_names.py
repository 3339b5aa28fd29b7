"""Files of studies as people keep them. Expected values: the same rows, with a number for each study typed in each."""

import openpyxl
import polars as pl
import pytest
from helpers import write

import rhosim
from rhosim.estimate import Format, meta

R = [0.1, 0.2, 0.45, 0.3, 0.22, 0.35]
N = [120, 120, 80, 200, 200, 200]
UNEQUAL = [120, 117, 80, 200, 196, 198]
IDS = [1, 1, 2, 3, 3, 3]
UNDER = ["Ash", None, "Bay", "Cox", None, None]


def assert_same(found, ids=IDS, n=N, rows=slice(None)):
    expected = meta(R[rows], n[rows], study=ids[rows])
    assert found.table("studies").drop("row", "study").equals(expected.table("studies").drop("row", "study"))


@pytest.mark.parametrize(
    ("names", "n", "clean_n"),
    [
        (UNDER, N, N),
        (UNDER, [120, None, 80, 200, 196, None], [120, 120, 80, 200, 196, 196]),
        (["Ash", "NA", "Bay", "Cox", " ", "-"], N, N),
        (["Ash", '"', "Bay", "Cox", "ibid.", '"'], UNEQUAL, UNEQUAL),
        (["Ash et al. (2001)", "ASH et al 2001", "Bay", "Cox 1999", "cox1999", "Cox,\xa0 1999"], UNEQUAL, UNEQUAL),
        (["1.1", "1.1", "11", "1-1", "1-1", "1-1"], N, N),
    ],
)
def test_names_as_typed_give_the_clean_result(names, n, clean_n):
    assert_same(meta(R, n, study=names), n=clean_n)


def test_merged_cells_are_filled_before_rows_are_chosen(tmp_path):
    book = openpyxl.Workbook()
    for row in [("study", "n", "land", "r"), *zip(UNDER, N, "aabbbb", R, strict=True)]:
        book.active.append(row)
    for cells in ("A2:A3", "A5:A7", "B2:B3", "B5:B7", "C2:C3", "C5:C7"):
        book.active.merge_cells(cells)
    book.save(path := tmp_path / "merged.xlsx")
    assert_same(found := meta(path))
    assert "row above (--blank-names): rows 3, 6, 7" in found.notes[0]
    assert_same(meta(path, where="land = 'b'"), rows=slice(2, None))
    assert_same(meta(path, where="r <> 0.1"), rows=slice(1, None))
    with pytest.raises(rhosim.InputError, match=r"row 6.*--blank-names"):
        meta(path, format=Format(skip_rows=[5]))


def test_blank_names_that_the_sizes_do_not_explain_are_asked_about():
    with pytest.raises(rhosim.InputError, match=r"row 2, column 'study'.*--blank-names above"):
        meta(R, UNEQUAL, study=UNDER)
    assert_same(meta(R, UNEQUAL, study=UNDER, blank_names="above"), n=UNEQUAL)
    assert_same(meta(R, UNEQUAL, study=UNDER, blank_names="alone"), list(range(6)), UNEQUAL)


@pytest.mark.parametrize(
    ("papers", "studies"),
    [
        (["Ash", "Ash", "Ash", "Cox", "Cox", "Cox"], ["Study 1", "Study 1", "Study 2", *["Study 1"] * 3]),
        (["Ash", None, None, "Cox", None, None], ["Study 1", None, "Study 2", "Study 1", None, None]),
    ],
)
def test_each_paper_may_have_a_study_1(command, tmp_path, papers, studies):
    frame = pl.DataFrame({"paper": papers, "study": studies, "r": R, "n": N})
    for options in ({}, {"label": "paper"}, {"label": "paper", "study": "study"}):
        with pytest.raises(rhosim.InputError, match=r"in both 'Ash' and 'Cox'.*--study 'paper,study'"):
            meta(frame, **options)
    assert_same(meta(frame, study=["study", "paper"]))
    path = write(tmp_path / "studies.csv", frame.write_csv())
    assert "Ash, Study 2" in command("estimate", "meta", path, "--study", "paper,study").out


def test_a_paper_of_one_study_need_not_number_it():
    frame = {"paper": ["Ash", None, None, "Cox", None, None], "study": ["1", None, "2", None, None, None]}
    found = meta(frame | {"r": R, "n": N}, study=["paper", "study"])
    assert_same(found)
    assert found.table("studies")["study"].to_list() == ["Ash, 1", "Ash, 2", "Cox"]


def test_a_name_may_head_its_rows_but_never_those_of_the_next_file(tmp_path):
    first = write(tmp_path / "a.csv", "study,r,n\nAsh,,\n,0.1,120\n,0.2,117\nBay,,\n,0.45,80\n")
    second = write(tmp_path / "b.csv", "study,r,n\n,0.3,80\n")
    assert_same(meta(first), n=UNEQUAL, rows=slice(3))
    assert_same(meta([first, second]), n=[120, 117, 80, 80], rows=slice(4))


def test_labels_of_rows_and_unlike_sizes_within_a_study():
    assert_same(meta(R, N, study=IDS, label=list("uvwxyz")))
    assert "differ much in n" in meta(R, N, study=[1, 1, 1, 2, 2, 2]).notes[0]
