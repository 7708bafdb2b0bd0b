"""The parts of a formula that name groups: absorbed effects after |, and random effects in brackets."""

from dataclasses import dataclass

from fitline.errors import FitlineError, quoted
from fitline.formula.definition import with_separate_parts
from fitline.formula.evaluate import factor_operand, is_logical
from fitline.formula.nodes import Call, Chain, Name, Node, Number, Unary, columns_of, spell

Factor = tuple[Name, ...]  # the combination of these columns
_BARS = ("|", "||")
_ONE_FACTOR = (
    "fitline fits random effects for one grouping factor, so nested and crossed ones are refused: {}. "
    "Keep the one that matters most, and add the other as an ordinary factor; or absorb both, as in "
    "y ~ x | a + b; or pass cluster= with the outer one."
)


@dataclass(frozen=True)
class Split:
    fixed: Node
    factors: tuple[Factor, ...] = ()
    random: tuple[tuple[Node, bool], ...] = ()  # what varies by group, and whether its terms may correlate


def is_bar(node: Node) -> bool:
    return isinstance(node, Chain) and node.operators[0] in _BARS


def _summands(node: Node) -> list[tuple[str, Node]]:
    if isinstance(node, Chain) and node.operators[0] in "+-":
        return list(zip(("+", *node.operators), node.operands, strict=True))
    return [("+", node)]


def as_groups(node: Node) -> Factor:
    is_arithmetic = isinstance(node, Call) and isinstance(factor_operand(node), Chain)
    match node := Call("I", factor_operand(node), ()) if is_arithmetic else factor_operand(node):
        case Name():
            return (node,)
        case Call() | Chain() if columns_of(node) and (isinstance(node, Call) or is_logical(node)):
            return (Name(spell(node), with_separate_parts(node)),)
        case Chain(operands, ("^" | ":", *_)):
            return tuple(dict.fromkeys(name for operand in operands for name in as_groups(operand)))
    raise FitlineError(
        f"{quoted(spell(node))} cannot name groups. After |, write a column, "
        "or a^b for the combination of two."
    )


def split_groups(right: Node) -> Split:
    if isinstance(right, Chain) and is_bar(right):
        if right.operators != ("|",):
            raise FitlineError(
                "A formula has one | before its absorbed effects, as in y ~ x | firm + year. "
                "fitline has no instrumental variables."
            )
        fixed, absorbed = right.operands
        if split_groups(fixed).random:
            raise FitlineError(
                "A formula has absorbed effects or random ones, not both. Make one an ordinary factor."
            )
        if any(sign == "-" for sign, _ in _summands(absorbed)):
            raise FitlineError("Absorbed effects are only added, as in y ~ x | firm + year.")
        factors = {
            frozenset(factor): factor for factor in (as_groups(node) for _, node in _summands(absorbed))
        }
        return Split(fixed, tuple(factors.values()))
    kept, bars = [], []
    for sign, node in _summands(right):
        if (
            sign == "+"
            and isinstance(node, Unary)
            and isinstance(node.operand, Chain)
            and is_bar(node.operand)
        ):
            bars.append(node.operand)
        else:
            kept.append((sign, node))
    if not bars:
        return Split(right)
    for bar in bars:
        group = bar.operands[-1]
        if len(bar.operands) > 2 or (
            isinstance(group, Chain) and group.operators[0] in ("/", "+", "*", "%in%")
        ):
            raise FitlineError(_ONE_FACTOR.format(f"({spell(bar)})"))
    groups = [as_groups(bar.operands[1]) for bar in bars]
    if len(set(map(frozenset, groups))) > 1:
        raise FitlineError(_ONE_FACTOR.format(" + ".join(f"({spell(bar)})" for bar in bars)))
    one = Number(1.0, "1")
    fixed = Chain((one, *(node for _, node in kept)), tuple(sign for sign, _ in kept)) if kept else one
    return Split(fixed, (groups[0],), tuple((bar.operands[0], bar.operators == ("|",)) for bar in bars))
