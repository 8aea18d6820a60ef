"""A brms formula, with its family, as the parts that a model is built from. What we lack is refused here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bridge.errors import listing, suggestion
from bridge.formula.calls import (
    flag,
    literal_number,
    match_arguments,
    parse_pasted,
    summands,
    unsupported,
)
from bridge.formula.families import FAMILIES, ChosenFamily, is_family, read_family
from bridge.formula.names import deparse
from bridge.formula.terms import Terms, expand
from bridge.syntax.tree import Binary, Call, Expression, Name, String, walk

ADDITIONS = {
    "trials": ("x",),
    "se": ("x", "sigma"),
    "weights": ("x", "scale"),
    "cens": ("x", "y2"),
    "rate": ("denom",),
    "trunc": ("lb", "ub"),
}
_DESCRIPTIONS = {
    "the smooth term": "s t2 te ti",
    "the Gaussian process": "gp",
    "the special term": "mo me mi cs cse mmc",
    "the multi-membership term": "mm",
    "the autocorrelation term": "ar ma arma cosy unstr sar car fcor acformula",
    "the multivariate model": "mvbind mvbf mvbrmsformula set_rescor set_mecor",
    "the non-linear formula": "nlf set_nl",
    "the addition term": "subset thres cat dec vreal vint index bhaz",
    "the spline basis": "ns bs",
    "the function": "cut interaction cbind",
}
ONLY_IN_BRMS = {name: kind for kind, names in _DESCRIPTIONS.items() for name in names.split()}
FORMULA_FUNCTIONS = ("bf", "brmsformula")


@dataclass(frozen=True)
class GroupTerm:
    terms: Terms
    factors: tuple[Name, ...]  # several for `g:h`
    correlated: bool
    tie: str | None  # the `p` of `(1 | p | g)`, which joins terms into one correlated block

    @property
    def group(self) -> str:
        return ":".join(factor.name for factor in self.factors)


@dataclass(frozen=True)
class LinearFormula:
    terms: Terms
    groups: tuple[GroupTerm, ...]
    centre: bool
    cell_means: bool  # brms's cmc: without an intercept, the first factor keeps all its levels
    source: Binary


@dataclass(frozen=True)
class Formula:
    response: Expression
    additions: dict[str, dict[str, Expression]]
    linear: dict[str, LinearFormula]  # mu first, then in the family's order
    fixed: dict[str, float]  # parameters held at a value, as by bf(y ~ x, sigma = 1)
    family: ChosenFamily

    @property
    def has_known_error(self) -> bool:
        """Whether se() gives the whole residual sd, with no sigma beside it."""
        return "se" in self.additions and not flag(self.additions["se"].get("sigma"), False)


def parse_formula(text: str, family: str | None = None, columns: Sequence[str] = ()) -> Formula:
    """`columns` are those of the data, for `y ~ .`."""
    whole = parse_pasted(text, "formula")
    for node in walk(whole):
        if isinstance(node, Call) and (kind := ONLY_IN_BRMS.get(node.function.removeprefix("resp_"))):
            if node.function == "cbind":
                raise node.span.error("write a binomial response as events | trials(total).")
            raise unsupported(node.span, f"{kind} {node.function}()")
    pieces = _Pieces(whole)
    chosen = read_family(parse_pasted("gaussian" if family is None else family, "family"))
    if pieces.family is not None:
        inside = read_family(pieces.family)
        if family is not None and inside != chosen:
            raise pieces.family.span.error(
                f"the formula has this family, but family={family!r} is given too."
            )
        chosen = inside
    (main, options), *others = pieces.formulas
    response, additions = _left_side(main.left, chosen.name)
    on_the_left = {node.name for node in walk(main.left) if isinstance(node, Name)}
    dot = [column for column in columns if column not in on_the_left]
    auxiliaries = FAMILIES[chosen.name].auxiliaries
    linear, fixed = {"mu": _linear(main, options, dot)}, {}

    def claim(name: str, place: Expression) -> str:
        if name not in auxiliaries:
            has = f"has {listing(auxiliaries)}" if auxiliaries else "has none"
            raise place.span.error(
                f"'{name}' is not a further parameter of the family {chosen.name}, which {has}."
            )
        if name in linear or name in fixed:
            raise place.span.error(f"'{name}' is given twice.")
        if name == "sigma" and "se" in additions and not flag(additions["se"].get("sigma"), False):
            raise place.span.error("se() fixes sigma at 0. Write se(..., sigma = TRUE) to model it.")
        return name

    for formula, options in others:
        for target in summands(formula.left):
            linear[claim(deparse(target), target)] = _linear(formula, options, dot)
    for name, value in pieces.constants:
        number = literal_number(value)
        if number is None:
            raise value.span.error(
                f"'{name}' is no option of bf(), and a parameter can only be set to a number."
            )
        fixed[claim(name, value)] = number
    in_order = {dpar: linear[dpar] for dpar in ("mu", *auxiliaries) if dpar in linear}
    return Formula(response, additions, in_order, fixed, chosen)


class _Pieces:
    """What `bf(y ~ x, sigma ~ z) + lf(nu ~ w) + student()` holds."""

    def __init__(self, whole: Expression) -> None:
        self.formulas: list[tuple[Binary, dict[str, bool]]] = []
        self.constants: list[tuple[str, Expression]] = []
        self.family: Expression | None = None
        for position, piece in enumerate(summands(whole)):
            match piece:
                case Call(function) if function in FORMULA_FUNCTIONS and position > 0:
                    raise unsupported(piece.span, "a multivariate model")
                case Call(function) if function in FORMULA_FUNCTIONS or (function == "lf" and position > 0):
                    self._add_call(piece)
                case _ if position > 0 and is_family(piece):
                    self.family = piece
                case _:
                    self.formulas.append((_two_sided(piece), {}))

    def _add_call(self, call: Call) -> None:
        formulas, options = [], {}
        for argument in call.arguments:
            keyword, value = argument.keyword, argument.value
            if keyword in (None, "formula"):
                formulas.append(_two_sided(value))
            elif keyword in ("center", "cmc"):
                options[keyword] = flag(value, True)
            elif keyword == "family":
                self.family = value
            elif keyword in ("nl", "sparse"):
                if flag(value, False):
                    raise unsupported(
                        call.span, "a non-linear formula" if keyword == "nl" else "sparse = TRUE"
                    )
            elif keyword in ("autocor", "decomp", "loop", "flist", "unused", "resp") or isinstance(
                value, String
            ):
                raise unsupported(value.span, f"the argument '{keyword}'")
            else:
                self.constants.append((str(keyword), value))
        if not formulas:
            raise call.span.error(f"{call.function}() needs a formula.")
        # The options of bf() are those of its first formula alone.
        self.formulas += [
            (f, options if i == 0 or call.function == "lf" else {}) for i, f in enumerate(formulas)
        ]


def _two_sided(node: Expression) -> Binary:
    if isinstance(node, Binary) and node.operator == "~":
        if isinstance(node.left, Binary) and node.left.operator == "~":
            raise node.span.error("a formula has one '~'. Put further formulas in bf(), with commas.")
        return node
    raise node.span.error("expected a formula with a response, such as y ~ x.")


def _left_side(left: Expression, family: str) -> tuple[Expression, dict[str, dict[str, Expression]]]:
    additions: dict[str, dict[str, Expression]] = {}
    response, terms = left, []
    if isinstance(left, Binary) and left.operator == "|":
        response, terms = left.left, summands(left.right)
    for term in terms:
        name = term.function.removeprefix("resp_") if isinstance(term, Call) else ""
        if not isinstance(term, Call) or name not in ADDITIONS:
            raise term.span.error(f"this is not an addition term.{suggestion(name, ADDITIONS)}")
        if name not in (allowed := FAMILIES[family].additions):
            raise term.span.error(f"the family {family} does not take {name}(), only {listing(allowed)}.")
        if name in additions:
            raise term.span.error(f"{name}() is given twice.")
        additions[name] = match_arguments(term, ADDITIONS[name], required=0 if name == "trunc" else 1)
        if not additions[name]:
            raise term.span.error("trunc() needs lb, ub or both.")
    if family == "binomial" and "trials" not in additions:
        raise left.span.error(
            'a binomial response needs its total: events | trials(total). For 0 and 1, use family="bernoulli".'
        )
    return response, additions


def _linear(formula: Binary, options: dict[str, bool], dot: Sequence[str]) -> LinearFormula:
    if isinstance(formula.right, Binary) and formula.right.operator in ("|", "||"):
        raise formula.right.span.error("a group term needs parentheses of its own: x + (1 | group).")
    terms = expand(formula.right, dot)
    groups = tuple(group for bar in terms.bars for group in group_terms(bar))
    return LinearFormula(terms, groups, options.get("center", True), options.get("cmc", True), formula)


def group_terms(bar: Binary) -> list[GroupTerm]:
    effects, tie = bar.left, None
    if isinstance(effects, Binary) and effects.operator == "|":
        tie, effects = deparse(effects.right), effects.left
    terms = expand(effects)
    if terms.bars or terms.offsets:
        raise effects.span.error("a group term cannot hold an offset or another group term.")
    if not (terms.intercept or terms.terms):
        raise effects.span.error("this group term has no effect in it.")
    plain = GroupTerm(terms, (), bar.operator == "|", tie)
    groupings = expand(bar.right)
    if not groupings.terms or groupings.bars or groupings.offsets:
        raise bar.right.span.error("expected the column that holds the groups.")
    return [_grouping(plain, term) for term in groupings.terms]


def _grouping(plain: GroupTerm, factors: Sequence[Expression]) -> GroupTerm:
    match factors:
        case [Call("gr") as call]:
            options = match_arguments(call, ["group", "cor", "id", "by", "pw", "cov", "dist"], required=1)
            for name in options.keys() - {"group", "cor", "id"}:
                if name != "dist" or deparse(options[name]) != '"gaussian"':
                    raise unsupported(options[name].span, f"gr({name} = )")
            tie = deparse(options["id"]).strip('"') if "id" in options else plain.tie
            plain = replace(plain, correlated=plain.correlated and flag(options.get("cor"), True), tie=tie)
            inner = expand(options["group"]).terms
            if len(inner) != 1:
                raise call.span.error("gr() takes one grouping, such as g or g:h.")
            factors = inner[0]
    for factor in factors:
        if not isinstance(factor, Name):
            raise factor.span.error("a grouping must be a column's name. Numbers need no factor() here.")
    names = tuple(factor for factor in factors if isinstance(factor, Name))
    return replace(plain, factors=names, tie=plain.tie if plain.correlated else None)
