"""What by= returns: a result for each group, side by side if they are few and else in summary."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
import polars as pl

from fitline.codebook.describe import Codebook, describe
from fitline.data.source import Source
from fitline.errors import FitlineError, NoSuchAttributeError, counted, listing
from fitline.fitting.by_group import fit_groups
from fitline.fitting.fit_model import fit_model
from fitline.fitting.options import Spec
from fitline.formula.nodes import spell_name
from fitline.formula.terms import read_formula
from fitline.inference.hierarchical import Blocks
from fitline.model import Model
from fitline.preparing.groups import HANDFUL, Groups
from fitline.preparing.prepare import both_conditions, with_condition
from fitline.render import groups as shown
from fitline.render.plots.kinds import PlotKind
from fitline.render.plots.look import Look
from fitline.render.publication.sample import sample_table
from fitline.render.publication.table import PublicationTable
from fitline.render.words.writeup import Writeup, writeup
from fitline.results.blocks import Block, Heading, Items, Paragraph, Record, paragraphs
from fitline.results.notes import Note, noted, of_kind
from fitline.results.result import Result, plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

R = TypeVar("R", bound=Result)
_NAMED = 5


class ByGroup(Result, Generic[R]):
    """A result for each group, in level order. Index it by a group, or loop over it as over a dict."""

    def __init__(self, groups: Groups, failures: dict[int, str], columns: Sequence[str]) -> None:
        self._groups, self._failures, self._columns = groups, failures, columns
        self._members: dict[int, R] = {}

    def _member(self, k: int) -> R:
        return self._members[k]

    def __getitem__(self, group: Any) -> R:
        if (k := self._groups.find(group)) in self._failures:
            raise FitlineError(f"{self._groups.labels[k]} has no result. {self._failures[k]}")
        return self._member(k)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        example = f"result[{self._groups.names[self._sound[0]]!r}].{name}"
        raise NoSuchAttributeError(
            f"This holds a result for each group, and has no {name}. Take one, as in {example}."
        )

    @property
    def _sound(self) -> list[int]:
        return [k for k in range(len(self._groups)) if k not in self._failures]

    def __len__(self) -> int:
        return len(self._groups) - len(self._failures)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.keys())

    def keys(self) -> list[Any]:
        """The groups that have a result."""
        return [self._groups.names[k] for k in self._sound]

    def values(self) -> Iterator[R]:
        """Their results."""
        return map(self._member, self._sound)

    def items(self) -> Iterator[tuple[Any, R]]:
        """Each group that has a result, with it."""
        return zip(self.keys(), self.values(), strict=True)

    def _about(self, said: dict[int, str], rest: str) -> list[Note]:
        labels, places = self._groups.labels, sorted(said)
        texts = [f"{labels[k]}: {said[k]}" for k in places[:_NAMED]]
        more = [f"{rest}: {listing((labels[k] for k in places[_NAMED:]), 20)}."] if places[_NAMED:] else []
        return noted("undefined", texts + more)

    @property
    def notes(self) -> list[Note]:
        """On the rows, and on groups without a result."""
        failed = self._about(
            {k: f"no result. {why}" for k, why in self._failures.items()}, "Also without a result"
        )
        return [*failed, *self._groups.notes, *self._groups.source.notes(self._columns)]

    def to_dict(self) -> Record:
        """With `rows` and `notes`."""
        whole = {"by": list(self._groups.by), "n_excluded": self._groups.source.whole.excluded}
        return whole | {"rows": self.rows, "notes": plain(self.notes)}

    @property
    def rows(self) -> list[Record]:
        """Each has the group, then the usual keys."""
        return self.records()


class Tables(ByGroup[R]):
    """Of correlations or of descriptions. `subject` are the keys that say what a row is about."""

    def __init__(
        self,
        groups: Groups,
        columns: Sequence[str],
        work: Callable[[Source], R],
        subject: Sequence[str],
    ) -> None:
        found = dict(enumerate(groups.results(np.arange(len(groups)), columns, work)))
        super().__init__(
            groups, {k: str(r) for k, r in found.items() if isinstance(r, FitlineError)}, columns
        )
        self._members = {k: result for k, result in found.items() if not isinstance(result, FitlineError)}
        self._subject = subject
        if not self._members:
            raise FitlineError(self._failures[0])

    def _stacked(self, rows_of: Callable[[R], list[Record]]) -> list[Record]:
        rows = {k: rows_of(result) for k, result in self._members.items()}
        blank = [
            {key: v if key in self._subject else None for key, v in row.items()} for row in rows[min(rows)]
        ]
        return [
            {"group": name, **row} for k, name in enumerate(self._groups.names) for row in rows.get(k, blank)
        ]

    @property
    def rows(self) -> list[Record]:
        return self._stacked(lambda result: result.to_dict()["rows"])

    def records(self) -> list[Record]:
        return self._stacked(lambda result: result.records())

    def _body(self, is_few: bool) -> list[Block]:
        return shown.correlations(self.rows, is_few)

    def blocks(self) -> Sequence[Block]:
        own = {k: " ".join(of_kind("caution", r.notes)) for k, r in self._members.items()}  # type: ignore[attr-defined]
        cautions = self._about({k: text for k, text in own.items() if text}, "Also with a caution")
        title = Heading(f"By {listing(self._groups.by)}: {counted(len(self._groups), 'group')}")
        return [title, *self._body(len(self._groups) <= HANDFUL), *paragraphs([*cautions, *self.notes])]


class Descriptions(Tables[Codebook]):
    """A study's "Table 1"."""

    def __init__(self, groups: Groups, columns: Sequence[str]) -> None:
        super().__init__(groups, columns, partial(describe, named=columns), ["name"])

    @cached_property
    def _whole(self) -> Codebook:
        """Of the rows that are in a group."""
        condition = " & ".join(f"!is.na({spell_name(name)})" for name in self._groups.by)
        return describe(with_condition(self._groups.source, condition), self._columns)

    def table_one(self, labels: Mapping[str, str], keep: Sequence[str] | None) -> PublicationTable:
        source = self._groups.source
        books = {self._groups.labels[k]: book for k, book in self._members.items()}
        by = listing(labels.get(name) or source.variable(name).label or name for name in self._groups.by)
        others = {
            name: text
            for name, text in labels.items()
            if name not in self._groups.by or name in self._columns
        }
        return sample_table(self._whole, books, by, others, keep)

    def _body(self, is_few: bool) -> list[Block]:
        if not is_few:
            return shown.many_descriptions(self.rows)
        hints = [(row["name"], hint) for row in self._whole.rows for hint in row["hints"]]
        table = replace(self.table_one({}, None), title="")
        looks: list[Block] = [Heading("Worth a look"), Items(hints)] if hints else []
        return [*table.blocks(), *looks]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Steps(Blocks):
    """What blocks() returns."""

    @cached_property
    def models(self) -> list[Model]:
        """The model after each block."""
        return [Model(fit, self.source) for fit in self.fits]

    def plot(self, kind: PlotKind = "fit", **options: Any) -> "Figure":
        """Of the last model."""
        return self.models[-1].plot(kind, **options)

    def writeup(self, keep: Sequence[str] | None = None) -> Writeup:
        """Of the last model, with what each step added."""
        last = self.models[-1]
        return writeup(last.internals, last.check(), last._findings(keep), self)


class Models(ByGroup[Model]):
    """The same model in each group. A group's full Model, with its checks, is made when it is asked for."""

    def __init__(self, spec: Spec, source: Source, by: Sequence[str]) -> None:
        if spec.family == "auto":  # one for all the groups
            found = fit_model(replace(spec, intervals="wald"), source).spec.family
            spec = replace(spec, family="binomial" if found == "binomial" else "negative_binomial")
        self._spec, self._fits = spec, fit_groups(spec, source, by)
        columns = [*read_formula(spec.formula, source.columns, source.resolve).columns, *spec.extra_columns]
        super().__init__(self._fits.groups, self._fits.failures, columns)

    def _member(self, k: int) -> Model:
        if k not in self._members:
            source, where = self._groups.only(k), both_conditions(self._spec.where, self._groups.condition(k))
            self._members[k] = Model(fit_model(replace(self._spec, where=where), source), source)
        return self._members[k]

    def _named(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.select(pl.Series("group", self._groups.names).gather(frame["k"]), pl.exclude("k"))

    def to_polars(self) -> pl.DataFrame:
        return self._named(self._fits.coefficients)

    def records(self) -> list[Record]:
        return self.to_polars().to_dicts()

    @cached_property
    def _n(self) -> int:
        return int(self._fits.statistics["n"].sum())

    @property
    def notes(self) -> list[Note]:
        remarks = self._about(
            {k: " ".join(said) for k, said in self._fits.remarks.items()}, "Also with undefined figures"
        )
        if dropped := int(self._groups.sizes[self._sound].sum()) - self._n:
            remarks.append(
                Note("rows", f"Dropped {counted(dropped, 'row')} with a missing value or no weight.")
            )
        return [*remarks, *super().notes]

    def to_dict(self) -> Record:
        """`groups` has each one's n, df_residual, sigma and r_squared."""
        spec = self._spec
        head = {
            "formula": spec.formula,
            "method": spec.method,
            "se": spec.se,
            "level": spec.level,
            "n": self._n,
        }
        return head | {"groups": self._named(self._fits.statistics).to_dicts()} | super().to_dict()

    @property
    def _few(self) -> dict[str, Model] | None:
        return (
            {self._groups.labels[k]: self._member(k) for k in self._sound}
            if len(self._groups) <= HANDFUL
            else None
        )

    def blocks(self) -> Sequence[Block]:
        lead = f"{self._spec.formula}, by {listing(self._groups.by)}"
        size = Paragraph(f"Fitted to {counted(len(self), 'group')}, with {counted(self._n, 'row')} in all.")
        if few := self._few:
            body = shown.side_by_side(
                {label: (model.internals, model.check()) for label, model in few.items()}
            )
        else:
            body = shown.many_fits(self._fits, self._spec.level)
        return [Heading(lead), size, *body, *paragraphs(self.notes)]

    def plot(self, *, x: str | None = None, **look: Any) -> "Figure":
        """A panel for each of a few groups, on shared axes; for many, each term's estimates in order."""
        from fitline.render.plots import groups
        from fitline.render.plots.style import drawn_as

        if few := self._few:
            return drawn_as(
                Look(**look),
                groups.small_multiples,
                {label: model._scene() for label, model in few.items()},
                x,
            )
        if x is not None:
            raise FitlineError(f"x applies only to the panels of up to {HANDFUL} groups.")
        return drawn_as(Look(**look), groups.ranked_estimates, self._fits.coefficients, self._spec.level)
