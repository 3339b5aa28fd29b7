"""Trials of two measures, reduced to a summary that is sufficient for the hierarchical normal model.

A summary is an array of 8 columns. Its first row holds, for each measure, the sum of squares within people and its
degrees of freedom. Each further row is a group of people with the same numbers of trials: see the names below.
The summary of effects has 8 more columns: the same again, if the two conditions were equally noisy.
"""

import math
from typing import NamedTuple

import numpy as np

from rhosim.estimators.jit import Flags, Floats, Integers, jit, jit_in_callers, jit_inline_kernel

WITHIN, WITHIN_DF = 0, 2  # in the first row; like those that follow, the second measure's is the next column
TRIALS, PEOPLE, MEAN, SQUARES, PRODUCTS = 0, 2, 3, 5, 7  # squares and products of people's means, about the group's
COLUMNS = 8


class People(NamedTuple):
    """A row for each person and a column for each measure. The mean of no trials is 0.

    A mean has the noise of one trial over `trials`, which for a difference of two means need not be a whole number.
    """

    trials: Floats
    means: Floats
    within: Floats  # the sum of squares about each person's mean, for each measure
    within_df: Floats
    pooled: People | None = None  # effects again, if the two conditions were equally noisy


class PairedMoments(NamedTuple):
    """Of the people with both measures."""

    people: float
    s11: float  # the variances and the covariance of their means
    s22: float
    s12: float
    error_1: float  # the error variances of those means, on average
    error_2: float


@jit
def _people(person: Integers, measure: Integers, values: Floats, count: int) -> tuple[Floats, Floats, Floats]:
    """Sums are taken about each cell's first value, which keeps their digits, and leaves a constant no spread."""
    trials, means, squares = np.zeros((count, 2)), np.zeros((count, 2)), np.zeros((count, 2))
    totals = np.zeros((count, 2))
    for i in range(len(values)):
        cell = person[i], measure[i]
        if trials[cell] == 0:
            means[cell] = values[i]
        step = values[i] - means[cell]
        trials[cell] += 1
        totals[cell] += step
        squares[cell] += step * step
    for i in range(count):
        for k in range(2):
            step = totals[i, k] / max(trials[i, k], 1.0)
            means[i, k] += step
            squares[i, k] -= step * totals[i, k]
    return trials, means, squares


def people_of(person: Integers, measure: Integers, values: Floats) -> People:
    """`person` counts from 0, and `measure` is 0 or 1."""
    trials, means, squares = _people(person, measure, values, int(person.max()) + 1)
    return People(trials, means, squares.sum(axis=0), np.maximum(trials - 1, 0).sum(axis=0))


def effects_of(person: Integers, measure: Integers, is_first: Flags, values: Floats) -> People:
    """Each person's mean in a first condition less that in a second. Their level in each measure is left free."""
    count = int(person.max()) + 1
    effects, trials, within, df = _effects(*_people(person + count * ~is_first, measure, values, 2 * count))
    return People(trials[0], effects, within[0], df[0], People(trials[1], effects, within[1], df[1]))


@jit_in_callers
def blended_noise[Number: (float, Floats)](
    first: Number, second: Number, weight: float, df_first: float, df_second: float
) -> tuple[Number, Number]:
    """A mean of two variances, with this weight on the first, and its degrees of freedom (Satterthwaite, 1946)."""
    variance = weight * first + (1 - weight) * second
    share = weight * first / variance
    return variance, 1 / (share * share / df_first + (1 - share) * (1 - share) / df_second)


@jit
def _effects(counts: Floats, means: Floats, squares: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """The effects; then their trials, sums of squares and df, with each condition's own noise and with it pooled.

    The arguments' rows are everyone in the first condition, and then in the second. An effect has the error variance
    s₁² / n₁ + s₂² / n₂, which is written as a blend of s₁² and s₂² over as many trials as make the two equal.
    """
    count = len(counts) // 2
    effects, trials = np.zeros((count, 2)), np.zeros((2, count, 2))
    within, df = np.zeros((2, 2)), np.zeros((2, 2))
    for k in range(2):
        squares_1 = squares_2 = df_1 = df_2 = error_1 = error_2 = 0.0
        for i in range(count):
            n_1, n_2 = counts[i, k], counts[count + i, k]
            squares_1, squares_2 = squares_1 + squares[i, k], squares_2 + squares[count + i, k]
            df_1, df_2 = df_1 + max(n_1 - 1, 0.0), df_2 + max(n_2 - 1, 0.0)
            if n_1 > 0 and n_2 > 0:
                effects[i, k] = means[i, k] - means[count + i, k]
                trials[0, i, k] = trials[1, i, k] = n_1 * n_2 / (n_1 + n_2)
                error_1, error_2 = error_1 + 1 / n_1, error_2 + 1 / n_2
        within[0, k] = within[1, k] = squares_1 + squares_2
        df[0, k] = df[1, k] = df_1 + df_2
        if df_1 > 0 and df_2 > 0 and error_1 > 0 and within[0, k] > 0:  # or else the two cannot be told apart
            first, second = squares_1 / df_1, squares_2 / df_2
            noise, df[0, k] = blended_noise(first, second, error_1 / (error_1 + error_2), df_1, df_2)
            within[0, k] = noise * df[0, k]
            for i in range(count):
                if trials[0, i, k] > 0:
                    trials[0, i, k] = noise / (first / counts[i, k] + second / counts[count + i, k])
    return effects, trials, within, df


def people_for(people: People, common: bool) -> People:
    """Where the measures have one noise variance in `common`, so do the conditions."""
    return people.pooled if common and people.pooled else people


def summaries_for(summaries: Floats, common: bool) -> Floats:
    """As `people_for`."""
    return np.ascontiguousarray(summaries[..., -COLUMNS:]) if common else summaries


def group_of(people: People) -> Integers:
    """Numbers from 0, which people share only if they have the same numbers of trials."""
    return _numbered(people.trials, people_for(people, True).trials, np.lexsort(people.trials.T[::-1]))


@jit
def _numbered(trials: Floats, pooled: Floats, order: Integers) -> Integers:
    group = np.zeros(len(order), np.int64)
    for place in range(1, len(order)):
        last, i = order[place - 1], order[place]
        differs = trials[i, 0] != trials[last, 0] or trials[i, 1] != trials[last, 1]
        group[i] = group[last] + (differs or pooled[i, 0] != pooled[last, 0] or pooled[i, 1] != pooled[last, 1])
    return group


def summary_of(people: People) -> Floats:
    group = group_of(people)
    summary = _summary(people.trials, people.means, people.within, people.within_df, group)
    if people.pooled:
        return np.concatenate((summary, _summary(*people.pooled[:4], group)), axis=1)
    return summary


@jit
def _summary(trials: Floats, means: Floats, within: Floats, within_df: Floats, group: Integers) -> Floats:
    groups = 0
    for number in group:
        groups = max(groups, number + 1)
    summary = np.zeros((groups + 1, COLUMNS))
    for k in range(2):
        summary[0, WITHIN + k], summary[0, WITHIN_DF + k] = within[k], within_df[k]
    for i in range(len(group)):
        row = summary[group[i] + 1]
        row[PEOPLE] += 1
        first_step = means[i, 0] - row[MEAN]
        for k in range(2):
            step = means[i, k] - row[MEAN + k]
            row[TRIALS + k] = trials[i, k]
            row[MEAN + k] += step / row[PEOPLE]
            row[SQUARES + k] += step * (means[i, k] - row[MEAN + k])
        row[PRODUCTS] += first_step * (means[i, 1] - row[MEAN + 1])
    return summary


@jit_inline_kernel
def paired_moments(summary: Floats) -> PairedMoments:
    people = mean_1 = mean_2 = s11 = s22 = s12 = share_1 = share_2 = 0.0
    for g in range(1, len(summary)):
        if summary[g, TRIALS] > 0 and summary[g, TRIALS + 1] > 0:
            count = summary[g, PEOPLE]
            gap_1 = summary[g, MEAN] - mean_1
            gap_2 = summary[g, MEAN + 1] - mean_2
            weight = people * count / (people + count)
            people += count
            mean_1 += gap_1 * (count / people)
            mean_2 += gap_2 * (count / people)
            s11 = s11 + summary[g, SQUARES] + weight * gap_1**2
            s22 = s22 + summary[g, SQUARES + 1] + weight * gap_2**2
            s12 += summary[g, PRODUCTS] + weight * gap_1 * gap_2
            share_1 += count / summary[g, TRIALS]
            share_2 += count / summary[g, TRIALS + 1]
    scale = 1 / (people - 1) if people >= 3 else math.nan
    error_1 = summary[0, WITHIN] * share_1 / (summary[0, WITHIN_DF] * people)
    error_2 = summary[0, WITHIN + 1] * share_2 / (summary[0, WITHIN_DF + 1] * people)
    return PairedMoments(people, s11 * scale, s22 * scale, s12 * scale, error_1, error_2)
