"""Data to try, each with a model that shows something."""

from dataclasses import dataclass
from pathlib import Path

from fitline.app.analysis import Analysis, DataFile, Plan

FOLDER = Path(__file__).with_name("example_data")


@dataclass(frozen=True)
class Example:
    title: str
    about: str
    analysis: Analysis


def _example(name: str, title: str, about: str, formula: str, **rows: object) -> tuple[str, Example]:
    file = DataFile(f"{name}.csv", FOLDER / f"{name}.csv")
    return name, Example(title, about, Analysis(file, rows=rows, plan=Plan(formula)))


EXAMPLES = dict(
    [
        _example("trees", "Cherry trees", "A straight line that should be a curve.", "Volume ~ Girth"),
        _example(
            "wellbeing",
            "Strain at work",
            "A simulated survey, with an interaction.",
            "strain ~ age + sex + hours + support + hours:support",
            value_labels={"sex": {"1": "men", "2": "women"}},
        ),
        _example(
            "births",
            "Low birth weight",
            "A yes/no response, and odds ratios.",
            "low ~ pounds + smoker + hypertension",
        ),
        _example(
            "chicks", "Growing chicks", "Repeated measures that a plain fit ignores.", "weight ~ Time + Diet"
        ),
        _example("stress", "A questionnaire", "Simulated items to score, one of them reversed.", ""),
        _example(
            "standards", "A calibration", "Simulated standards, to read x back from y.", "signal ~ conc"
        ),
    ]
)
