"""The square matrices of a wide model, stored so that they do not grow with the square of a factor's
levels."""

from typing import Any

import numpy as np

from fitline.fitting.fit import Fit
from fitline.fitting.least_squares import LARGE_FACTOR
from fitline.fitting.lone_columns import orthogonal_to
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


def _low_rank(matrix: Floats) -> Floats | None:
    """F with F'F = matrix, if it has under half as many rows."""
    from scipy.linalg.lapack import dpstrf

    upper, order, rank, _ = dpstrf(matrix, tol=1e-14 * matrix.diagonal().max())
    if not 0 < 2 * rank < len(matrix):
        return None
    factor: Floats = np.triu(upper[:rank])[:, np.argsort(order)]
    return factor if np.abs(factor.T @ factor - matrix).max() <= 1e-12 * matrix.diagonal().max() else None


def write_meat(fit: Fit) -> Any:
    """Few clusters give it a low rank. Else over the columns it is sparse, since few levels share a score."""
    meat = fit.covariance.meat
    if meat is None or fit.rank <= LARGE_FACTOR or not np.isfinite(meat).all():
        return meat
    from scipy import sparse

    if (factor := _low_rank(meat)) is not None:
        return {"factor": factor}
    back = sparse.csr_array(fit.gram[:-1, :-1]) @ fit.solution.root
    over_columns = back @ meat @ back.T
    sizes = np.sqrt(
        np.maximum(over_columns.diagonal(), 1e-4 * np.median(meat.diagonal()) * fit.basis.norms**2)
    )
    stored = _write_symmetric(over_columns, np.abs(over_columns) > 1e-12 * np.outer(sizes, sizes))
    return {"over_columns": stored} if isinstance(stored, dict) else meat


def read_meat(stored: Any, root: Floats) -> Any:
    if not isinstance(stored, dict):
        return array(stored)
    if "factor" in stored:
        return (factor := array(stored["factor"])).T @ factor
    return root.T @ read_symmetric(stored["over_columns"]) @ root


def write_basis(basis: Floats | None) -> Any:
    """One that lacks only a few directions is stored as those."""
    if basis is None or len(basis) <= LARGE_FACTOR or 2 * basis.shape[1] <= len(basis):
        return basis
    lacking = _low_rank(np.eye(len(basis)) - basis @ basis.T)
    return basis if lacking is None else {"orthogonal_to": lacking}


def read_basis(stored: Any) -> Any:
    return orthogonal_to(array(stored["orthogonal_to"])) if isinstance(stored, dict) else array(stored)
