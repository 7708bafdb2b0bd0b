"""The verdict of one check, and of all of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from fitline.formula.nodes import Node
from fitline.results.blocks import Block, Heading, Items, Record, paragraphs
from fitline.results.notes import Note
from fitline.results.result import Result

CHECKS = (
    "linearity",
    "constant_variance",
    "normality",
    "independence",
    "outliers",
    "influence",
    "collinearity",
)
SMALL_SAMPLE = 30
_MARKS = {"ok": "✓", "warn": "!", "skipped": "-"}


@dataclass(frozen=True)
class Finding:
    check: str
    status: Literal["ok", "warn", "skipped"]
    message: str
    rows: list[int] = field(default_factory=list)
    # Of the flaw that was seen, even where it does no harm; docs/checks.md says how each is measured.
    p_value: float | None = None
    size: float | None = None
    blames: list[str] = field(default_factory=list)  # terms and columns

    @property
    def title(self) -> str:
        return self.check.replace("_", " ").capitalize()

    @property
    def marked(self) -> str:
        return f"{_MARKS[self.status]} {self.title}"


def weak_power(n: int) -> str:
    return f"{n} rows can reveal only a gross flaw"


def no_sign(check: str, of: str, n: int) -> Finding:
    return Finding(
        check, "ok", f"No sign {of}, but {weak_power(n)}." if n < SMALL_SAMPLE else f"No sign {of}."
    )


@dataclass(frozen=True, eq=False)
class Leads:
    """What the residuals suggest, for advise() to try."""

    interactions: Sequence[str] = ()
    errors: Mapping[str, Any] = field(default_factory=dict)  # options that allow for any dependence
    varying: Node | None = None  # a predictor whose slope differs between groups
    has_trends: bool = False


@dataclass(frozen=True, repr=False, eq=False)
class Checks(Result):
    findings: list[Finding]
    notes: list[Note]
    leads: Leads = field(repr=False, default=Leads())

    @property
    def warnings(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.status == "warn"]

    @property
    def ok(self) -> bool:
        return not self.warnings

    def records(self) -> list[Record]:
        findings: list[Record] = self.to_dict()["findings"]
        return findings

    def blocks(self) -> Sequence[Block]:
        return [
            Items([(finding.marked, finding.message) for finding in self.findings]),
            *paragraphs(self.notes),
        ]

    def brief(self) -> list[Block]:
        """For under a fit: warnings in full, and the rest in a line or two."""
        pairs = [(finding.marked, finding.message) for finding in self.warnings]
        if passed := [finding.title for finding in self.findings if finding.status == "ok"]:
            pairs.append(("✓ No problem seen", ", ".join(passed)))
        skipped = [finding for finding in self.findings if finding.status == "skipped"]
        for reason in dict.fromkeys(finding.message for finding in skipped):
            titles = [finding.title for finding in skipped if finding.message == reason]
            pairs.append(
                (f"- {titles[0]}", reason)
                if len(titles) == 1
                else ("- Not checked", f"{', '.join(titles)}. {reason}")
            )
        return [Heading("Checks"), Items(pairs), *paragraphs(self.notes)]
