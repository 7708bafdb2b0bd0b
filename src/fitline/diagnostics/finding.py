"""The verdict of one check, and of all of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from fitline.formula.nodes import Node
from fitline.results.blocks import Block, Heading, Items, Paragraph, Record, paragraphs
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
    "response",
    "coding",
)
SMALL_SAMPLE = 30
_VERDICTS = (  # the gravest first
    ("independence", "The conclusions are in doubt: the rows are not independent, as the tests assume."),
    ("response", "The conclusions are in doubt: a linear model does not suit this response."),
    ("separation", "The conclusions are in doubt: some effects have no finite estimate."),
    ("linearity coding", "The conclusions are in doubt: the model has the wrong form."),
    ("influence outliers", "The conclusions are in doubt: a few rows sway them."),
    ("order", "The conclusions are in doubt: neighbouring rows err alike, which the tests do not allow for."),
    ("constant_variance dispersion events", "The estimates stand, but their errors and tests are in doubt."),
    ("strays", "The estimates stand, but a few rows lie far from the rest and should be checked."),
    ("normality zeros bounds", "The estimates stand, but prediction intervals are in doubt."),
    ("collinearity", "Predictions stand, but the effects of single predictors are blurred."),
)
_PROBLEMS = {
    "linearity": "non-linearity",
    "constant_variance": "unequal residual variance",
    "normality": "non-normal residuals",
    "independence": "dependence between observations",
    "outliers": "outliers",
    "influence": "influential observations",
    "collinearity": "collinearity",
    "response": "a response that a line does not suit",
    "coding": "category codes entered as numbers",
    "dispersion": "a variance unlike that of the family",
    "zeros": "excess zeros",
    "separation": "separation",
    "events": "too few events for the coefficients",
}
_UNBLAMED = {"response": "bounds", "independence": "order"}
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
    is_mild: bool = field(default=False, repr=False)  # its outliers hardly move any estimate

    @property
    def title(self) -> str:
        return self.check.replace("_", " ").capitalize()

    @property
    def problem(self) -> str:
        """What a warning of this check shows, as a methods section would say it."""
        is_interaction = self.check == "linearity" and ":" in "".join(self.blames[:1])
        return "an omitted interaction" if is_interaction else _PROBLEMS[self.check]

    @property
    def marked(self) -> str:
        return f"{_MARKS[self.status]} {self.title}"


def weak_power(n: int) -> str:
    return f"{n} rows can reveal only a gross flaw"


def no_sign(check: str, of: str, n: int) -> Finding:
    return Finding(
        check, "ok", f"No sign {of}, but {weak_power(n)}." if n < SMALL_SAMPLE else f"No sign {of}."
    )


def slight(check: str, seen: str) -> Finding:
    """For a flaw that is real, but small."""
    return Finding(check, "ok", f"{seen}, but too little to matter.")


@dataclass(frozen=True, eq=False)
class Leads:
    """What the residuals suggest, for advise() to try."""

    interactions: Sequence[str] = ()
    errors: Mapping[str, Any] = field(default_factory=dict)  # options that allow for any dependence
    varying: Node | None = None  # a predictor whose slope differs between groups
    has_trends: bool = False
    codes: Sequence[Node] = ()  # predictors that look like factors
    season: str | None = None  # as a formula spells it
    serial: float = 0.0  # the correlation of neighbours in one series, where it was found
    design_effect: float = 1.0  # roughly how far dependence overstates the evidence of the rows
    has_strays: bool = False  # responses so wild that no remedy can be judged beside them
    has_missing_codes: bool = False  # nor beside these
    is_series: bool = False
    is_order_doubtful: bool = False  # neighbours err alike, in what seems to be no series
    hint: str = ""  # of a curve or an interaction that is short of proof
    rival: str = ""  # an interaction that would explain about as much as the curve that was seen
    better_form: str = ""  # a remark, where no warning calls for one
    likely_term: str = ""  # the interaction that is hinted at, if only just short of proof
    likely_bend: Node | None = None  # or the predictor that curves
    curved: Sequence[Node] = ()  # predictors in which the residuals curve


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

    @property
    def standing(self) -> Literal["doubtful", "unchecked", "remarked", "sound"]:
        """Having no warning is not yet an all-clear."""
        if self.warnings:
            return "doubtful"
        if not any(finding.status == "ok" for finding in self.findings[:6]):
            return "unchecked"
        return "remarked" if any(note.kind in ("caution", "coding") for note in self.notes) else "sound"

    @property
    def verdict(self) -> str:
        """Whether the conclusions stand, in a sentence."""
        match self.standing:
            case "unchecked":
                return "It could not be checked."
            case "remarked":
                return "No check warns, but weigh the remark below before you rely on the conclusions."
            case "sound":
                which = (
                    "" if all(finding.status == "ok" for finding in self.findings) else " that could be made"
                )
                return f"The checks{which} find no reason to doubt the conclusions."
        if [finding.check for finding in self.findings if finding.status != "skipped"] == ["collinearity"]:
            return "The effects of single predictors are blurred, and nothing else could be checked."
        if self.leads.has_missing_codes:
            return "The conclusions are in doubt: some values look like codes for missing."
        if self.leads.has_strays:
            return "The conclusions are in doubt: the response seems to hold a wrong entry."
        # What blames no column is milder: bounds that limits pass, or an order of rows that may mean nothing.
        failed = {
            "strays" if f.is_mild else f.check if f.blames else _UNBLAMED.get(f.check, f.check)
            for f in self.warnings
        }
        if failed >= {"independence", "linearity"}:
            return "The conclusions are in doubt: the form is wrong, and the rows are not independent."
        return next((words for checks, words in _VERDICTS if failed & set(checks.split())), _VERDICTS[0][1])

    def records(self) -> list[Record]:
        findings: list[Record] = self.to_dict()["findings"]
        return findings

    def blocks(self) -> Sequence[Block]:
        return [
            Paragraph(self.verdict),
            Items([(finding.marked, finding.message) for finding in self.findings]),
            *paragraphs(self.notes),
        ]

    def brief(self, remedy: Sequence[Block] = ()) -> list[Block]:
        """For under a fit: the verdict, any remedy, warnings in full, and the rest in a line or two."""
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
        return [Heading("Checks"), Paragraph(self.verdict), *remedy, Items(pairs), *paragraphs(self.notes)]
