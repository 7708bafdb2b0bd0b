"""advise(): settle how the rows hang together, then the kind of model, then the simplest form that does
well."""

from dataclasses import replace

import numpy as np

from fitline.advice.bench import Bench, Trial
from fitline.advice.changes import in_changes
from fitline.advice.choice import in_a_family, ranked_candidates
from fitline.advice.dependence import allowing_for_dependence
from fitline.advice.forms import Form, as_factor
from fitline.advice.generalised import mended
from fitline.advice.linear import without_hac
from fitline.advice.panels import with_periods, within_groups
from fitline.advice.recommendation import Recommendation, recommend
from fitline.advice.search import Revision
from fitline.advice.steps import with_a_step
from fitline.data.source import Source
from fitline.diagnostics.checks import reason_to_skip
from fitline.diagnostics.finding import Checks
from fitline.diagnostics.response import response_kind
from fitline.diagnostics.study import Studies
from fitline.fitting.fit import Fit
from fitline.fitting.options import Spec
from fitline.fitting.sampling import Sample


def advise(
    fit: Fit, source: Source, sample: Sample | None, checks: Checks, asked: Spec, studies: Studies
) -> Recommendation:
    """`fit` is of the complete rows, where the user `asked` for imputation."""
    if (reason := reason_to_skip(fit)) or sample is None:
        return Recommendation(f"There is no advice to give. {reason}", None, [], [], None)
    # An extreme row comes without its group, and would pass for the spread of a family.
    is_drawn_only = fit.groups or fit.family or response_kind(sample).needs_family
    current = Trial(Revision(Form(fit.design.formula.response, "", 0.0)), fit, checks, sample)
    rows = sample.without_extremes() if is_drawn_only else sample
    bench = Bench(rows, asked.missing == "impute", studies, current.flaws)
    with np.errstate(all="ignore"):
        base = _settled(bench, current) if current.flaws else current
        bench.split_as(base)
        if not current.flaws or checks.leads.has_strays or checks.leads.has_missing_codes:
            ranked = [current]
        elif fit.family:
            ranked = mended(bench, base)
        elif bench.kind and bench.kind.name == "yes/no":
            ranked = [*in_a_family(bench, base), current]
        elif curved := without_hac(bench, current) or with_a_step(bench, current):
            ranked = [curved, base]
        else:
            ranked = ranked_candidates(bench, base)
            changes = in_changes(bench, base, ranked[0], source)
            ranked = [changes, *ranked] if changes else ranked
        return recommend(bench, current, ranked, source, within_groups(bench, ranked[0]), asked)


def _settled(bench: Bench, current: Trial) -> Trial:
    """With the user's terms, codes as factors, and errors that allow for groups and time."""
    codes = {node: as_factor(node) for node in current.checks.leads.codes}
    trial = bench.tried(replace(current.revision, predictors=codes), current.spec)
    trial = trial or (bench.tried(current.revision, current.spec) if codes else None)
    return with_periods(bench, allowing_for_dependence(bench, trial)) if trial else current
