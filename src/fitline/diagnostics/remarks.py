"""What no test condemns, but a reader should weigh."""

from collections.abc import Iterator

from fitline.diagnostics.coding import doubtful_codes
from fitline.diagnostics.collinearity import masked_pair
from fitline.diagnostics.consequences import delayed_effects, weak_tests
from fitline.diagnostics.evidence import Evidence
from fitline.diagnostics.finding import Checks
from fitline.diagnostics.hidden_groups import doubtful_groups
from fitline.diagnostics.influence import leaning_notes
from fitline.diagnostics.outliers import RowNamer
from fitline.diagnostics.reversal import likely_exposure, reversal_notes
from fitline.results.notes import Hinted, Note, noted


def remarks(evidence: Evidence, checks: Checks, name: RowNamer) -> Iterator[Note]:
    yield from doubtful_codes(evidence, checks.leads.codes)
    if not any(finding.rows for finding in checks.warnings):
        yield from leaning_notes(evidence, name)
    yield from reversal_notes(evidence)
    yield from noted(
        "caution",
        filter(None, [weak_tests(evidence.fit), delayed_effects(evidence.fit), likely_exposure(evidence)]),
    )
    failed = {own.check for own in checks.warnings if own.blames or own.check != "independence"}
    if "collinearity" not in failed:
        yield from noted("caution", filter(None, [masked_pair(evidence.fit)]))
    if not failed & {"independence", "linearity", "response"}:
        yield from noted("caution", filter(None, [doubtful_groups(evidence.start())]))
    yield from noted("caution", filter(None, [checks.leads.better_form]))
    if checks.leads.is_order_doubtful and not any(own.check == "linearity" for own in checks.warnings):
        yield Note(
            "caution",
            Hinted(
                "Neighbouring rows err alike. If the file is sorted by something that groups them, "
                "such as a place, the standard errors may be wrong.",
                "Then pass it as cluster=.",
            ),
        )
    if (
        checks.leads.hint
        and not checks.leads.better_form
        and all(own.check == "response" for own in checks.warnings)
    ):
        yield Note("caution", checks.leads.hint)
