"""Spearman's rho and Kendall's tau-b, with ranks taken within each pair's complete rows."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from fitline.correlation.columns import Columns
from fitline.correlation.inference import CorrelationOptions, record, tested, undefined
from fitline.engine.threads import in_order
from fitline.numerics import rank_tests
from fitline.numerics.arrays import Ints
from fitline.numerics.distributions import normal_upper
from fitline.numerics.ranks import Coded, concordance, tied_pairs
from fitline.results.blocks import Record


def rank_rows(
    columns: Columns, pairs: Sequence[tuple[str, str]], method: str, options: CorrelationOptions
) -> list[Record]:
    names = list(dict.fromkeys(name for pair in pairs for name in pair))
    values = columns.loaded(names)
    coded = dict(zip(names, in_order(partial(Coded.of, values.pop(name)) for name in names), strict=True))
    whole = [name for name in names if coded[name].complete] if method == "spearman" else []
    place = {name: k for k, name in enumerate(whole)}
    ranks = np.array(list(in_order(coded[name].centred_ranks for name in whole)), ndmin=2)
    products = np.dot(ranks, ranks.T)
    repeats = {name: coded[name].ties[coded[name].ties > 1] for name in whole}

    def one(x: str, y: str) -> Record:
        if x in place and y in place:
            own = products[np.ix_([place[x], place[y]], [place[x], place[y]])]
            return _spearman(x, y, ranks.shape[1], own, (repeats[x], repeats[y]), options)
        a, b = coded[x].shared_with(coded[y]), coded[y].shared_with(coded[x])
        if method == "kendall":
            return _kendall(x, y, a, b, options)
        both = np.array([a.centred_ranks(), b.centred_ranks()])
        return _spearman(
            x, y, len(a.codes), np.dot(both, both.T), (a.ties[a.ties > 1], b.ties[b.ties > 1]), options
        )

    if len(whole) == len(names):
        return [one(x, y) for x, y in pairs]
    return list(in_order(partial(one, x, y) for x, y in pairs))


def _perfect_ranking(sign: float, n: int, options: CorrelationOptions) -> float:
    chance = max(math.exp(-math.lgamma(n + 1)), math.ulp(0.0))
    return float(options.p_value(*(chance, 1.0)[:: 1 if sign > 0 else -1]))


def _spearman(
    x: str, y: str, n: int, products: np.ndarray, repeats: tuple[Ints, Ints], options: CorrelationOptions
) -> Record:
    if not products.diagonal().all():
        return undefined(x, y, "spearman", n, y if products[0, 0] else x)
    rho = max(-1.0, min(1.0, products[0, 1] / math.sqrt(products[0, 0] * products[1, 1])))
    t, p = options.t_test(rho, (1 - rho) * (1 + rho), n - 2)
    test = "t approximation"
    if not any(map(len, repeats)) and n <= rank_tests.EDGEWORTH_SPEARMAN:
        p = options.p_value(rank_tests.spearman_upper(rho, n), rank_tests.spearman_upper(-rho, n))
        test = "exact" if n <= rank_tests.EXACT_SPEARMAN else "Edgeworth approximation"
    if test != "exact" and (abs(rho) == 1 or (p == 0) or not any(map(len, repeats))):
        least = rank_tests.least_chance(n, *repeats)
        p = max(float(p), min(1.0, least * (2 if options.alternative == "two-sided" else 1)))
    if abs(rho) == 1 and not any(map(len, repeats)):
        p, test = _perfect_ranking(rho, n, options), "exact"
    # Bonett and Wright (2000).
    low, high = options.interval(rho, 1 + rho**2 / 2, n - 3) if abs(rho) < 1 else (math.nan, math.nan)
    return tested(x, y, "spearman", n, rho, t, n - 2, p, low, high, rho**2, test)


def _kendall(x: str, y: str, a: Coded, b: Coded, options: CorrelationOptions) -> Record:
    n = len(a.codes)
    pairs = n * (n - 1) // 2
    untied = pairs - tied_pairs(a.ties), pairs - tied_pairs(b.ties)
    if not all(untied):
        return undefined(x, y, "kendall", n, y if untied[0] else x)
    score, variance = concordance(a, b), rank_tests.kendall_variance(a.ties, b.ties)
    tau, z = score / math.sqrt(untied[0] * untied[1]), score / math.sqrt(variance)
    if exact := untied == (pairs, pairs) and n <= rank_tests.EXACT_KENDALL:
        p = options.p_value(rank_tests.kendall_upper(score, n), rank_tests.kendall_upper(-score, n))
    elif exact := abs(score) == pairs:
        p = _perfect_ranking(tau, n, options)
    else:
        p = max(options.p_value(normal_upper(z), normal_upper(-z)), math.ulp(0.0))
    # Fieller, Hartley and Pearson (1957), widened by as much as ties widen the null distribution.
    widening = variance / (untied[0] * untied[1]) / (2 * (2 * n + 5) / (9 * n * (n - 1)))
    low, high = options.interval(tau, 0.437 * widening, n - 4) if abs(tau) < 1 else (math.nan, math.nan)
    test = "exact" if exact else "normal approximation"
    return record(
        x, y, "kendall", n, estimate=tau, statistic=z, p_value=p, conf_low=low, conf_high=high, test=test
    )
