"""Numbers as they are written in different countries."""

from collections import Counter

import numpy as np
import polars as pl

from rhosim.estimators.jit import Flags, Floats

_AS_DECIMAL = {".": r"^[^,]*\d*\.\d+[^.,]*$|,\d{3}\.\d", ",": r"^[^.]*\d*,\d+[^.,]*$|\.\d{3},\d"}
_AS_THOUSANDS = {mark: rf"(^|[^\d.,])[1-9]\d{{0,2}}([{mark}]\d{{3}})+([^\d.,]|$)" for mark in ".,"}
_MOST_VOTES = 10_000


def decimal_votes(texts: pl.Series) -> Counter[str]:
    """For each mark, the cells in which it can only be the decimal one."""
    marked = texts.filter(texts.str.contains_any([".", ","])).head(_MOST_VOTES)
    marked = marked.filter(~marked.str.contains(r"[a-zA-Z]{3}"))
    votes = {mark: marked.str.contains(_AS_DECIMAL[mark]) & ~marked.str.contains(_AS_THOUSANDS[mark]) for mark in ".,"}
    return +Counter({mark: int(cells.sum()) for mark, cells in votes.items()})


def may_be_thousands(texts: pl.Series, marks: str) -> Flags:
    return texts.str.contains("|".join(_AS_THOUSANDS[mark] for mark in marks)).fill_null(False).to_numpy()


def plain_numbers(texts: pl.Series) -> Floats:
    """NaN where a text is not a number as programs write it."""
    return texts.cast(pl.Float64, strict=False).to_numpy(writable=True)


def written_numbers(texts: pl.Series, decimal_mark: str) -> Floats:
    """NaN where a text is not a number with this decimal mark, whose digits may be grouped."""
    group = "," if decimal_mark == "." else "."
    text = pl.first().str.strip_chars().str.replace_all("[−–]", "-")
    is_grouped = text.str.contains(rf"^[-+]?[1-9]\d{{0,2}}([{group}\s'’]\d{{3}})+([{decimal_mark}]\d*)?$")
    text = pl.when(is_grouped).then(text.str.replace_all(rf"[{group}\s'’]", "")).otherwise(text)
    text = text.str.replace(group, "?", literal=True).str.replace(",", ".", literal=True)
    return plain_numbers(texts.to_frame().select(text).to_series())


def as_code(word: str) -> float:
    """The number that a user's word is, with either decimal mark; or NaN."""
    try:
        return float(word.replace(",", ".").replace("−", "-"))
    except ValueError:
        return np.nan


def equal_to(values: Floats, code: float) -> Flags:
    """Also where a value has been through a 32-bit float, as 0.7 that became 0.699999988."""
    return values == code if code % 1 == 0 else np.asarray(abs(values - code) <= 1e-7 * abs(code))
