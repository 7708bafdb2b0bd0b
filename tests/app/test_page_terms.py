import pytest

from fitline.app.page_terms import in_page_terms
from fitline.data.options import option


@pytest.mark.parametrize(
    ("message", "on_the_page"),
    [
        (
            f"Correct it, or pass {option('missing_values', '8.O')}.",
            "Correct it, or set “Missing codes: 8.O”.",
        ),
        (f"If so, pass {option('scales', 'a b=nominal')}.", "If so, set “Scale of a b: Categories”."),
        ("If so: --missing-values 'my income=999'", "If so: “Missing codes of my income: 999”"),
        ('Pass missing="impute" (--missing impute).', "Set “Missing values: Multiple imputation”."),
        ("That is glm(), or --family binomial.", "That is “Kind of model: Yes or no (logistic)”."),
        ("--sheet chooses from two.", "“Sheet” chooses from two."),
        ('There is no column "--sheet" or "order=1".', 'There is no column "--sheet" or "order=1".'),
        ("Dose, where x=0 or order=up, rose.", "Dose, where x=0 or order=up, rose."),
        ("Compare them with cv=10.", "Compare them with “Cross-validate: In 10 folds”."),
        ("I(x==1) and ns(z, df=3) stay.", "I(x==1) and ns(z, df=3) stay."),
    ],
)
def test_flags_become_controls(message, on_the_page):
    assert in_page_terms(message) == on_the_page
