"""Cronbach's alpha for the items of a scale, from their covariances on complete rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fitline.correlation.columns import choose_columns, name_list
from fitline.correlation.pearson import pair_moments
from fitline.data.source import Source
from fitline.errors import FitlineError, counted, listing, quoted
from fitline.formula.nodes import spell_name
from fitline.numerics.arrays import Floats
from fitline.numerics.distributions import special
from fitline.results import numbers
from fitline.results.blocks import Block, Paragraph, Record, field, paragraphs, tabulate
from fitline.results.notes import Hinted, Note, noted
from fitline.results.result import Result

_UNEVEN_SPREAD = 4.0


@dataclass(frozen=True, repr=False, eq=False)
class Reliability(Result):
    n: int
    n_excluded: int
    alpha: float
    conf_low: float
    conf_high: float
    level: float
    rows: list[Record]
    reverse_keyed: list[str]
    notes: list[Note]

    def blocks(self) -> Sequence[Block]:
        alpha, low, high = map(numbers.proportion, (self.alpha, self.conf_low, self.conf_high))
        lead = f"Cronbach's α = {alpha}, {numbers.level_name(self.level)} CI [{low}, {high}]"
        columns = {
            "Item": field("item", str),
            "SD": field("sd", lambda value: numbers.number(value, 3)),
            "r with the rest": field("item_total", numbers.proportion),
            "α without it": field("alpha_without", numbers.proportion),
        }
        size = f"{counted(len(self.rows), 'item')}, n = {self.n:,}"
        return [Paragraph(f"{lead} ({size})"), tabulate(self.rows, columns), *paragraphs(self.notes)]


def _alpha(count: int, variances: Floats, total: Floats) -> Floats:
    """From the sum of the items' variances, and the variance of their sum."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(
            np.divide(count, count - 1) * (1 - variances / total) + (0 if count > 1 else np.nan)
        )


def reliability(source: Source, items: object, level: float) -> Reliability:
    names = None if items is None else name_list(items, "items")
    columns = choose_columns(source, names, [], nominal_ok=False, listwise=True)
    moments, names = pair_moments(columns, columns.names), columns.names
    covariance, n, k = moments.covariance(), int(moments.centred.n[0, 0]), len(names)
    if n < 3:
        raise FitlineError(f"α needs at least 3 rows that have every item, but there are {n}.")
    variances, with_sum, total = covariance.diagonal(), covariance.sum(axis=0), covariance.sum()
    if not variances.all():
        raise FitlineError(
            f"{quoted(names[variances.argmin()])} is constant in the complete rows. Leave it out."
        )
    if total <= 1e-12 * variances.sum():
        raise FitlineError("The items always add up to the same, so α is undefined. Is one reverse-keyed?")
    rest = total - 2 * with_sum + variances
    with np.errstate(divide="ignore", invalid="ignore"):
        item_total = (with_sum - variances) / np.sqrt(variances * rest)
    alpha = float(_alpha(k, variances.sum(), total))
    without = _alpha(k - 1, variances.sum() - variances, rest)
    # Feldt (1965): (1 - true α) / (1 - α) has an F distribution.
    high, low = 1 - (1 - alpha) * special().fdtri(
        n - 1, (n - 1) * (k - 1), [(1 - level) / 2, (1 + level) / 2]
    )
    values = zip(names, np.sqrt(variances).tolist(), item_total.tolist(), without.tolist(), strict=True)
    rows = [dict(zip(("item", "sd", "item_total", "alpha_without"), row, strict=True)) for row in values]

    signs = _keying(covariance, n)
    reverse = [name for name, sign in zip(names, signs, strict=True) if sign < 0]
    rekeyed = float(_alpha(k, variances.sum(), signs @ covariance @ signs))
    notes = noted("caution", _cautions(names, reverse, rekeyed, variances))
    if dropped := source.whole.cases - n:
        notes.append(Note("rows", f"Dropped {counted(dropped, 'row')} with a missing item."))
    notes += [*noted("coding", columns.notes), *source.notes(names)]
    return Reliability(n, source.whole.excluded, alpha, float(low), float(high), level, rows, reverse, notes)


def _keying(covariance: Floats, n: int) -> Floats:
    """-1 for an item that clearly runs against most of the others, on their first principal component.

    Its correlation with the rest would not do: where half the items are reversed, all of those are near 0.
    """
    spreads = np.sqrt(covariance.diagonal())
    r = covariance / np.outer(spreads, spreads)
    signs = np.where(np.linalg.eigh(r)[1][:, -1] < 0, -1.0, 1.0)
    signs *= np.sign(signs.sum()) or signs[0]
    with_sum = r @ signs
    with np.errstate(divide="ignore", invalid="ignore"):
        with_rest = (with_sum - signs) / np.sqrt(signs @ with_sum - 2 * signs * with_sum + 1)
    return np.where((signs < 0) & (with_rest < -max(0.1, 2 / np.sqrt(n))), -1.0, 1.0)


def _cautions(names: list[str], reverse: list[str], rekeyed: float, variances: Floats) -> Iterator[str]:
    if reverse:
        them, first = "it" if len(reverse) == 1 else "them", reverse[0]
        yield Hinted(
            f"{listing(reverse, 20)} {'looks' if len(reverse) == 1 else 'look'} reverse-keyed: "
            f"with {them} reversed, "
            f"α would be {numbers.proportion(rekeyed)}. If the wording agrees, "
            f"reverse {them} before scoring.",
            f"To do so, pass define={{{quoted(first)}: {quoted(f'reverse({spell_name(first)})')}}} "
            "(--define).",
        )
    if variances.max() > _UNEVEN_SPREAD**2 * variances.min():
        yield (
            f"{names[variances.argmax()]} varies far more than {names[variances.argmin()]}, "
            "and dominates their sum. "
            "Look for a code for missing, or put the items on one scale."
        )
