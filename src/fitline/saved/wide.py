"""The square matrices of a wide model, stored so that they do not grow with the square of a factor's
levels."""

from typing import Any

import numpy as np

from fitline.fitting.fit import Fit
from fitline.fitting.least_squares import LARGE_FACTOR
from fitline.numerics.arrays import Floats, Mask
from fitline.saved.values import array


def _write_symmetric(matrix: Floats, is_needed: Mask) -> Any:
    if len(matrix) <= LARGE_FACTOR or is_needed.mean() > 0.5:
        return matrix
    rows, columns = np.nonzero(np.triu(is_needed))
    return {"size": len(matrix), "rows": rows, "columns": columns, "values": matrix[rows, columns]}


def read_symmetric(stored: Any) -> Any:
    if not isinstance(stored, dict):
        return array(stored)
    matrix = np.zeros((stored["size"],) * 2)
    matrix[stored["rows"], stored["columns"]] = matrix[stored["columns"], stored["rows"]] = stored["values"]
    return matrix


def write_gram(gram: Floats) -> Any:
    return _write_symmetric(gram, gram != 0)


def write_meat(fit: Fit) -> Any:
    """Over the columns, that of robust errors is as sparse as their cross-products. Others have a low
    rank."""
    meat = fit.covariance.meat
    if meat is None or fit.rank <= LARGE_FACTOR or not np.isfinite(meat).all():
        return meat
    from scipy import linalg, sparse

    if fit.covariance.kind.startswith("hc"):
        gram, is_dummy = fit.gram[:-1, :-1], fit.design.indicators[:-1]
        back = sparse.csr_array(gram) @ fit.solution.root
        is_needed = (gram != 0) | ~np.outer(is_dummy, is_dummy)
        return {"over_columns": _write_symmetric(back @ meat @ back.T, is_needed)}
    upper, order, rank, _ = linalg.lapack.dpstrf(meat, tol=1e-15 * meat.diagonal().max())
    factor = np.triu(upper[:rank])[:, np.argsort(order)]
    is_enough = (
        2 * rank < len(meat) and np.abs(factor.T @ factor - meat).max() <= 1e-12 * meat.diagonal().max()
    )
    return {"factor": factor} if is_enough and rank else meat


def read_meat(stored: Any, root: Floats) -> Any:
    if not isinstance(stored, dict):
        return array(stored)
    if "factor" in stored:
        return (factor := array(stored["factor"])).T @ factor
    return root.T @ read_symmetric(stored["over_columns"]) @ root
