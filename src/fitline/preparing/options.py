"""What the user may ask of the rows before any analysis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Annotated

from fitline.errors import FitlineError
from fitline.options import Options

MOST_DEFINITIONS = 1000


@dataclass(frozen=True, kw_only=True)
class RowOptions(Options):
    where: Annotated[str | None, "TEST", "keep the rows where this is true"] = None
    define: Annotated[Mapping[str, str] | None, "NAME=EXPR", "computed columns, in order, before where"] = (
        None
    )
    order: Annotated[str | None, "COL", "the order of the rows in time"] = None
    panel: Annotated[str | None, "COL", "the unit that each row in time belongs to"] = None
    labels: Annotated[Mapping[str, str] | None, "COL=TEXT", "what tables, figures and text call a column"] = (
        None
    )
    value_labels: Annotated[
        Mapping[str, Mapping[float, str]] | None,
        "COL=1:A,2:B",
        "names for a column's codes, which make it a factor",
    ] = None

    def _check_labels(self) -> None:
        def are_texts(given: object) -> bool:
            return isinstance(given, Mapping) and all(isinstance(text, str) for text in given.values())

        if self.labels is not None and not are_texts(self.labels):
            raise FitlineError('labels is a dict of texts by column, such as labels={"age": "Age (years)"}.')
        codes = self.value_labels or {}
        if not isinstance(codes, Mapping) or not all(
            are_texts(own) and all(isinstance(code, Real) for code in own) for own in codes.values()
        ):
            raise FitlineError(
                'value_labels names numeric codes, as in value_labels={"sex": {1: "male", 2: "female"}}.'
            )

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_labels()
        for name in ("order", "panel"):
            if not isinstance(getattr(self, name), str | None):
                raise FitlineError(f"{name} must be the name of a column of the data.")
        if self.define is None:
            return
        if not isinstance(self.define, Mapping) or not all(
            isinstance(n, str) and n.strip() for n in self.define
        ):
            raise FitlineError('define is a dict of expressions by name, such as define={"bmi": "kg / m^2"}.')
        if len(self.define) > MOST_DEFINITIONS:
            raise FitlineError(f"define has more than the limit of {MOST_DEFINITIONS:,} columns.")
        object.__setattr__(self, "define", dict(self.define))


@dataclass(frozen=True, kw_only=True)
class CaseOptions(RowOptions):
    frequencies: Annotated[str | None, "COL", "how many rows each row stands for"] = None


@dataclass(frozen=True, kw_only=True)
class GroupOptions(Options):
    by: Annotated[str | Sequence[str] | None, "COL", "a result for each group"] = None
