"""Terms as a reader knows them: with their columns' labels in place of their names."""

import re
from collections.abc import Mapping
from itertools import product

from fitline.formula.design import Design, Member, Term
from fitline.formula.evaluate import factor_operand
from fitline.formula.nodes import Call, Name, Node, columns_of, label, spell, unwrapped, with_names

Labels = Mapping[str, str]
_NONE: Labels = {}


def titled(design: Design, node: Node, labels: Labels = _NONE) -> str:
    def title(name: str) -> str:
        return labels.get(name) or design.variables[name].label or name

    if isinstance(node, Call) and node.function == "as.numeric" and label(node) not in labels:
        return f"{titled(design, node.operand, labels)} (as scores)"
    # Numbered stand-ins keep the labels clear of the quoting that a formula's names get.
    names = columns_of(node)
    text = spell(
        with_names(unwrapped(factor_operand(node)), lambda name: Name(f"\0{names.index(name.name)}"))
    )
    text = re.sub(r"\^2\b(?!\.)", "²", text)
    return labels.get(label(node)) or re.sub(r"`\0(\d+)`", lambda found: title(names[int(found[1])]), text)


def term_title(design: Design, term: Term, labels: Labels = _NONE) -> str:
    return labels.get(term.label) or " × ".join(
        titled(design, member.node, labels) for member in term.members
    )


def coefficient_titles(design: Design, labels: Labels = _NONE) -> list[str]:
    def titles(member: Member) -> list[str]:
        name = titled(design, member.node, labels)
        if member.levels is None:
            return [name] if member.width == 1 else [f"{name} [{k + 1}]" for k in range(member.width)]
        levels = zip(member.names(), member.levels.labels[member.contrasts :], strict=True)
        return [labels.get(own, f"{name}: {level}") for own, level in levels]

    found = ["Intercept"] if design.formula.intercept else []
    for term in design.terms:
        found += [" × ".join(parts[::-1]) for parts in product(*map(titles, term.members[::-1]))]
    return [labels.get(name, title) for name, title in zip(design.names, found, strict=True)]


def column_titles(design: Design) -> dict[str, str]:
    return {name: variable.label or name for name, variable in design.variables.items()}


def every_title(design: Design, labels: Labels = _NONE) -> dict[str, str]:
    """Of each column, predictor, term and coefficient, by its name in the output."""
    found = {name: labels.get(name, title) for name, title in column_titles(design).items()}
    found |= {
        label(node): titled(design, node, labels)
        for node in (*design.formula.appearance, design.formula.response)
    }
    found |= {term.label: term_title(design, term, labels) for term in design.terms}
    return found | dict(zip(design.names, coefficient_titles(design, labels), strict=True))
