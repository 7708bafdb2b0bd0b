"""The verdict of one check, and of all of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from fitline.results.blocks import Block, Heading, Items, Record, paragraphs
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
_MARKS = {"ok": "✓", "warn": "!", "skipped": "-"}


@dataclass(frozen=True)
class Finding:
    check: str
    status: str  # ok, warn or skipped
    message: str
    rows: list[int] = field(default_factory=list)

    @property
    def title(self) -> str:
        return self.check.replace("_", " ").capitalize()

    @property
    def marked(self) -> str:
        return f"{_MARKS[self.status]} {self.title}"


@dataclass(frozen=True, repr=False, eq=False)
class Checks(Result):
    findings: list[Finding]
    notes: list[str]
    missing_terms: Sequence[str] = field(repr=False, default=())  # interactions that the residuals ask for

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
