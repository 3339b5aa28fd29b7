"""Trials of two measures, reduced to a summary that is sufficient for the hierarchical normal model.

A summary is an array of 8 columns. Its first row holds, for each measure, the sum of squares within people and its
degrees of freedom. Each further row is a group of people with the same numbers of trials: see the names below.
"""

import math
from typing import NamedTuple

import numpy as np

from rhosim.estimators.jit import Flags, Floats, Integers, jit, jit_inline_kernel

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
    trials, means, within = np.zeros((count, 2)), np.zeros((count, 2)), np.zeros(2)
    for i in range(len(values)):
        trials[person[i], measure[i]] += 1
        step = values[i] - means[person[i], measure[i]]
        means[person[i], measure[i]] += step / trials[person[i], measure[i]]
        within[measure[i]] += step * (values[i] - means[person[i], measure[i]])
    return trials, means, within


def people_of(person: Integers, measure: Integers, values: Floats) -> People:
    """`person` counts from 0, and `measure` is 0 or 1."""
    trials, means, within = _people(person, measure, values, int(person.max()) + 1)
    return People(trials, means, within, np.maximum(trials - 1, 0).sum(axis=0))


def effects_of(person: Integers, measure: Integers, is_first: Flags, values: Floats) -> People:
    """Each person's mean in a first condition less that in a second. Their level in each measure is left free."""
    count = int(person.max()) + 1
    trials, means, within = _people(person + count * ~is_first, measure, values, 2 * count)
    first, second = trials[:count], trials[count:]
    worth = first * second / np.maximum(first + second, 1)
    effects = np.where(worth > 0, means[:count] - means[count:], 0.0)
    return People(worth, effects, within, np.maximum(trials - 1, 0).sum(axis=0))


def group_of(people: People) -> Integers:
    """Numbers from 0, which people share if they have the same numbers of trials."""
    return _numbered(people.trials, np.lexsort(people.trials.T[::-1]))


@jit
def _numbered(trials: Floats, order: Integers) -> Integers:
    group = np.zeros(len(order), np.int64)
    for place in range(1, len(order)):
        last, i = order[place - 1], order[place]
        group[i] = group[last] + (trials[i, 0] != trials[last, 0] or trials[i, 1] != trials[last, 1])
    return group


def summary_of(people: People) -> Floats:
    group = group_of(people)
    summary = np.zeros((group.max() + 2, COLUMNS))
    summary[0, WITHIN : WITHIN + 2], summary[0, WITHIN_DF : WITHIN_DF + 2] = people.within, people.within_df
    _fill_summary(summary, people.trials, people.means, group)
    return summary


@jit
def _fill_summary(summary: Floats, trials: Floats, means: Floats, group: Integers) -> None:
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
