"""What the columns say of the groups in which the rows were collected. No name is looked at."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fitline.data.cells.levels import factorise, missing, units_of
from fitline.fitting.sampling import Sample
from fitline.formula.evaluate import factor_operand
from fitline.formula.nodes import Name
from fitline.numerics.arrays import Floats, Ints

MANY_LEVELS = 10  # fewer, in no order and of any sizes, are a predictor that was left out and no grouping
_FEWEST_IN_EFFECT = 6  # a few common levels and many rare ones are a trait, such as a colour
_MOST_GAPS = 0.05
_OWN_SHARE = 0.85  # a few classes that hold more of the response were made from it, as grades are


@dataclass(frozen=True)
class Levels:
    """A column whose values repeat."""

    name: str
    codes: Ints
    values: Floats | None  # where they are numbers

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.codes)

    @property
    def count(self) -> int:
        return int(self.codes.max()) + 1

    @property
    def is_filed_together(self) -> bool:
        return int(np.count_nonzero(np.diff(self.codes))) < min(1.5 * self.count, 0.7 * len(self.codes))

    @property
    def comes_in_runs(self) -> bool:
        """Filed together, perhaps in each of two parts of the file."""
        changes = int(np.count_nonzero(np.diff(self.codes)))
        return self.is_filed_together or changes < min(2 * self.count, len(self.codes) / 4)

    @property
    def is_balanced(self) -> bool:
        """Far more so than chance would make it."""
        sizes = self.sizes
        return bool(
            sizes.var() < 0.15 * sizes.mean()
            or (sizes.min() > 4 and np.mean(sizes == np.median(sizes)) > 0.75)
        )

    @property
    def thins_out(self) -> bool:
        """Its greater values are rarer, as with an amount."""
        return self.values is not None and bool(
            np.corrcoef(np.log(self.sizes), np.arange(self.count))[0, 1] < -0.5
        )

    @property
    def effective_count(self) -> float:
        """Of levels of equal size, with the same chance that two rows share one."""
        return float(len(self.codes) ** 2 / (self.sizes @ self.sizes))

    @property
    def are_years(self) -> bool:
        return self.values is not None and bool(1900 <= self.values.min() <= self.values.max() < 2100)

    @property
    def is_cycle(self) -> bool:
        """As months are."""
        return self.repeats_every(self.count)

    def repeats_every(self, rows: int) -> bool:
        changes = np.mean(self.codes[rows:] != self.codes[:-rows]) if len(self.codes) > rows else 1.0
        return bool(changes < 0.1 * min(1.0, 2 * np.mean(np.diff(self.codes) != 0)))

    @property
    def is_weekly(self) -> bool:
        """As working days are."""
        changes = [np.mean(self.codes[lag:] != self.codes[:-lag]) for lag in (7, 3)]
        return len(self.codes) > 50 and bool(changes[0] < changes[1] / 4)

    def fixes(self, column: Floats) -> bool:
        """Whether the column never changes within a level."""
        first = np.empty(self.count)
        first[self.codes] = column
        return bool((first[self.codes] == column).all())

    def share_of(self, column: Floats) -> float:
        """Of its variance, that lies between the levels."""
        sums = np.bincount(self.codes, column - column.mean())
        return float((sums**2 / self.sizes).sum() / (len(column) * column.var() or 1.0))

    def restates(self, column: Floats) -> bool:
        """Whether one only rises, or only falls, with the other."""
        if self.values is None or not self.fixes(column):
            return False
        steps = np.sign(np.diff(column[np.argsort(self.codes)]))
        return bool(abs(steps.sum()) == np.abs(steps).sum())


@dataclass(frozen=True)
class LikelyGroups:
    levels: Levels
    is_by_design: bool  # else numbers may be amounts, whose smooth effect shows no grouping


def repeating(name: str, sample: Sample, fewest: int = 3) -> Levels | None:
    """Text, dates or whole numbers, with few gaps."""
    column, variable = sample.selection.columns[name], sample.variables[name]
    numbers = column if isinstance(column, np.ndarray) else None
    if numbers is not None and (numbers[:20] % 1 > 0).any():  # as for most amounts, and quicker to tell
        return None
    if (gaps := missing(column)).mean() > _MOST_GAPS or (
        numbers is not None and (numbers[~gaps] % 1 != 0).any()
    ):
        return None
    found = Levels(name, units_of(column, variable), None if variable.categorical else numbers)
    return found if found.count >= fewest and sample.n - found.count >= min(0.3 * sample.n, 200) else None


def _describes(amount: Levels, unit: Levels) -> bool:
    """A number that was measured for each unit, such as a school's size, is nearly a name for it."""
    is_nearly = 0.6 * unit.count <= amount.count <= unit.count
    return amount.values is not None and is_nearly and unit.fixes(amount.codes * 1.0)


def likely_groups(sample: Sample, predictors: Sequence[Floats]) -> list[LikelyGroups]:
    """Among the unused columns. Of two that name the same units, the one with more values, or the first."""
    units = [own for name in sample.fit.spec.clusters if (own := repeating(name, sample))]
    found = []
    for likely in sorted(_possible_groups(sample, predictors), key=lambda own: -own.levels.count):
        if not any(_describes(likely.levels, unit) for unit in units):
            units.append(likely.levels)
            found.append(likely)
    order = list(sample.unused)
    return sorted(found, key=lambda own: order.index(own.levels.name))


def _possible_groups(sample: Sample, predictors: Sequence[Floats]) -> Iterator[LikelyGroups]:
    """The unused columns of a table of frequencies are its other margins."""
    names = () if sample.fit.spec.frequencies else sample.unused
    for levels in filter(None, (repeating(name, sample, fewest=2) for name in names)):
        if levels.count == 2 and not levels.are_years:  # two of anything else are a predictor
            continue
        fixed = [column for column in predictors if levels.fixes(column)]
        restated = [own for own in fixed if levels.restates(own) and len(np.unique(own)) == levels.count]
        if (
            restated and len(fixed) - len(restated) < 2
        ):  # else they are units, numbered by one of their traits
            continue
        if len(fixed) == len(sample.design.levels) == len(predictors) > 1 and levels.count == len(
            factorise(fixed)[0]
        ):
            continue  # it only labels the cells of a factorial design
        is_many = levels.count >= MANY_LEVELS
        if is_many and levels.sizes.max() > sample.n / 2:  # an amount that is mostly 0
            continue
        is_by_design = levels.comes_in_runs or levels.is_balanced or (is_many and bool(fixed))
        is_filled = float(np.median(levels.sizes)) >= (
            2 if levels.values is None else 3
        )  # amounts are often alone
        is_filled = is_filled and not levels.thins_out
        is_filled = is_filled and (
            levels.effective_count > _FEWEST_IN_EFFECT or levels.count >= 2 * MANY_LEVELS
        )
        is_graded = (
            not is_by_design
            and levels.share_of(sample.response) > _OWN_SHARE
            and levels.count < 2 * MANY_LEVELS
        )
        is_proxy = (
            levels.values is not None and np.corrcoef(levels.codes, sample.response)[0, 1] ** 2 > _OWN_SHARE
        )
        if (
            is_graded
            or is_proxy
            or levels.restates(sample.response)
            or not (is_by_design or (is_many and is_filled))
        ):
            continue
        yield LikelyGroups(levels, is_by_design or levels.values is None)


def filed_factors(sample: Sample) -> list[Levels]:
    """The model's own factors by which the file is sorted."""
    columns = (factor_operand(node) for node in sample.design.levels)
    found = (repeating(column.name, sample) for column in columns if isinstance(column, Name))
    return [levels for levels in found if levels and levels.is_filed_together]
