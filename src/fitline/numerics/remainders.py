"""Cross-products of a few nearly dependent columns, without the cost of exact arithmetic on every row.

Such a column is replaced by its remainder after the others, which is summed in plain doubles. The columns'
own cross-products then follow in double-double, with errors that are small beside the remainders.
"""

from dataclasses import dataclass, replace

import numpy as np

from fitline.numerics.arrays import ROUNDOFF, Floats, Ints, Mask, power_of_two_above
from fitline.numerics.double_double import DD, exact_products
from fitline.numerics.rows import Rows
from fitline.numerics.solve import (
    Solution,
    independent_factor,
    solve_exact,
    solve_fast,
    uncentred_norms,
    unit_diagonal,
)

_LEAST_SHARE, _MOST_REPLACED, _CACHED_CELLS = 1e-2, 16, 1 << 18


@dataclass(frozen=True)
class Remainders:
    at: Ints  # the k columns of Z that are replaced
    weights: Floats  # (width, k): their remainders are Z weights

    @classmethod
    def of(cls, gram: Floats) -> "Remainders | None":
        """None unless a few columns, perhaps the response, are nearly accounted for by those before them."""
        scaled, norms = unit_diagonal(gram)
        kept, root = independent_factor(scaled, _LEAST_SHARE)
        at = np.flatnonzero(~kept & (gram.diagonal() > 0))
        if not 0 < len(at) <= _MOST_REPLACED:
            return None
        root = root[:, : kept[:-1].sum()]  # the response accounts for no predictor
        weights = -(root @ (root.T @ scaled[:, at])) * norms[at] / norms[:, None]
        weights[at, np.arange(len(at))] = 1.0
        return cls(at, weights)

    def products(self, rows: Rows, weights: Floats | None) -> Floats:
        """(width, k): with each column of Z, or where that is replaced, with its remainder."""
        total = np.zeros_like(self.weights)
        for span in rows.blocks(_CACHED_CELLS * rows.width // max(len(rows.dense), 4)):
            part = rows.take(span)
            left = part.dot(self.weights)
            weighted = left if weights is None else left * weights[span, None]
            found = part.t_dot(weighted)
            found[self.at] = left.T @ weighted
            total += found
        return total

    def solve(
        self, gram: Floats, products: Floats, centre: Floats, rounding: Floats, counted: Mask
    ) -> Solution | None:
        """None where the columns are still too close to each other for a bound on the error."""
        at, replaced = self.at, gram.copy()
        replaced[:, at], replaced[at] = products, products.T
        back = np.eye(len(gram))
        back[:, at] = 2 * back[:, at] - self.weights
        # Each row of an exact product is cut on one grid, so its entries must be of like size.
        unit = 1 / power_of_two_above(np.sqrt(gram.diagonal()))
        undo = DD.of((back * unit / unit[:, None]).T)
        whole = exact_products(exact_products(undo, DD.of(replaced * unit * unit[:, None])), undo)
        solution = solve_exact(whole.scaled(1 / unit / unit[:, None]), centre, rounding)

        used = np.append(solution.kept, True)
        plain = np.zeros(int(used.sum()))
        counted = counted & ~np.isin(np.arange(len(gram)), at)
        bound = solve_fast(replaced[np.ix_(used, used)], plain, plain, counted[used])
        if bound is None or not bound.kept.all():
            return None
        noise = np.sqrt(gram.diagonal()) @ np.abs(self.weights) + uncentred_norms(gram, centre)[at]
        shares = (ROUNDOFF * noise)[used[at]] / np.sqrt(replaced.diagonal()[at[used[at]]])
        return replace(solution, error=bound.error + float(shares.max(initial=0.0)))
