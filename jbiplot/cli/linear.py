"""jbiplot mlm and jbiplot cancor."""

from dataclasses import dataclass
from typing import Annotated, Any

from typer import Argument, Option

from .. import inference, methods
from ..results import LinearModel
from ..results.hypotheses import statistic_name
from ..tables import InputError
from ..tables.align import find_name
from ..tables.arguments import choice, probability
from .common import Engine, Output, RowWeights
from .source import Input

_PLOTS = "he", "pairs", "canonical", "canonical-he", "weights", "covariances"


@dataclass(frozen=True)
class Figure:
    plot: Annotated[str, Option(help=f"What -o draws: {', '.join(_PLOTS)}.")] = "he"
    response: Annotated[
        list[str] | None, Option(metavar="NAME", help="A response to draw; three give a 3-D plot.")
    ] = None
    term: Annotated[
        list[str] | None, Option(metavar="TERM", help="Draw and resample only these. Repeatable.")
    ] = None
    size: Annotated[str, Option(help="Scale H by significance or by effect.")] = "significance"
    alpha: Annotated[float, Option(help="The level of Roy's test, for that scaling.")] = 0.05

    def draw(self, model: LinearModel, extras: dict[str, Any], classical: Any) -> Any:
        dims = self.response and [
            find_name(model.response_names, x, "response") for x in self.response
        ]
        sizes: dict[str, Any] = {"size": self.size.lower(), "alpha": self.alpha}
        match self.plot.lower():
            case "weights":
                return model.plot_weights()
            case "covariances":
                return extras["box_m"].plot(dims=dims)
            case "canonical":
                return extras["canonical"].plot()
            case "canonical-he":
                return extras["canonical"].plot_he(**sizes, hypotheses=self.term)
        first = classical or model
        draw = first.pairs if self.plot.lower() == "pairs" else first.plot
        return draw(dims=dims, terms=self.term, compare=classical and model, **sizes)


@dataclass(frozen=True)
class Tests:
    ss_type: Annotated[int, Option("--type", min=1, max=3, help="Of the sums of squares.")] = 2
    statistic: Annotated[str, Option(help="pillai, wilks, hotelling-lawley or roy.")] = "pillai"
    contrast: Annotated[
        list[str] | None,
        Option(
            metavar="FACTOR:LEVEL=WEIGHT,...", help="Such as Site:north=1,south=-1. Repeatable."
        ),
    ] = None
    permutations: Annotated[
        int | None, Option(min=1, metavar="N", help="Test the terms by N permutations.")
    ] = None
    bootstrap: Annotated[
        int | None, Option(min=1, metavar="N", help="Test them by N resamples of the residuals.")
    ] = None
    wild: Annotated[bool, Option("--wild", help="Resample by random signs.")] = False
    seed: Annotated[int, Option(min=0, help="Of the resamples.")] = 0
    canonical: Annotated[
        bool, Option("--canonical", help="Add the canonical analysis of the first --term.")
    ] = False
    box_m: Annotated[bool, Option("--box-m", help="Test for equal covariances.")] = False

    def contrasts(self) -> dict[str, dict]:
        found: dict[str, dict] = {}
        for text in self.contrast or []:
            factor, _, listed = text.partition(":")
            pairs = [part.rpartition("=") for part in listed.split(",")]
            try:
                weights = {level.strip(): _weight(x) for level, _, x in pairs}
            except (ValueError, ZeroDivisionError):
                raise InputError(
                    f"--contrast {text} needs the form Site:north=1,south=-1."
                ) from None
            if len(weights) < len(pairs):
                raise InputError(f"--contrast {text} names a level twice.")
            sides = ([k for k, x in weights.items() if x * sign > 0] for sign in (1, -1))
            name, own = " vs ".join(map(" + ".join, sides)), found.setdefault(factor.strip(), {})
            own[text if any(name in x for x in found.values()) else name] = weights
        return found


def _weight(text: str) -> float:
    above, _, below = text.partition("/")
    return float(above) / float(below or 1)


def mlm(
    *,
    source: Input,
    formula: Annotated[
        str, Argument(metavar="FORMULA", help="Such as 'y1 + y2 ~ a * b + log(x)'.")
    ],
    weights: RowWeights = None,
    robust: Annotated[bool, Option("--robust", help="Weigh outlying rows down.")] = False,
    keep_na: Annotated[
        bool, Option("--keep-na", help="NA is a factor's level, not a gap.")
    ] = False,
    tests: Tests,
    figure: Figure,
    to: Output,
    engine: Engine,
) -> None:
    """MANOVA and HE plots. The formula names columns and a fixed set of functions."""
    plot, statistic = choice(figure.plot.lower(), "--plot", _PLOTS), statistic_name(tests.statistic)
    probability(figure.alpha, "--alpha")
    if tests.wild and not tests.bootstrap:
        raise InputError("--wild goes with --bootstrap N.")
    to.prepare([source.file], [])
    frame = source.read(text=True, every=False)[0]
    # R writes a factor's gaps so. The rows are then named among the incomplete ones.
    frame = frame if keep_na else frame.mask(frame.isin(["NA"]))
    to.preload()
    options = {"weights": weights, "contrasts": tests.contrasts(), **vars(engine)}
    model = methods.mlm(formula, frame, tests.ss_type, robust=robust, **options)
    for term in figure.term or []:
        model[term]
    extras: dict[str, Any] = {}
    shared = {"seed": tests.seed, "term": figure.term, "statistic": statistic, **vars(engine)}
    if tests.permutations:
        extras["permutation_test"] = inference.permutation_test(model, tests.permutations, **shared)
    if tests.bootstrap:
        extras["bootstrap_test"] = inference.bootstrap_test(
            model, tests.bootstrap, wild=tests.wild, **shared
        )
    if tests.canonical or plot.startswith("canonical"):
        extras["canonical"] = model.canonical(figure.term and figure.term[0])
    if tests.box_m or plot == "covariances":
        extras["box_m"] = methods.box_m(model, **vars(engine))
    is_overlaid = robust and to.output and plot in ("he", "pairs")
    classical = methods.mlm(formula, frame, tests.ss_type, **options) if is_overlaid else None
    to.write(model, lambda: figure.draw(model, extras, classical), extras, model.summary(statistic))


def cancor(
    *,
    source: Input,
    x: Annotated[list[str], Option("-x", metavar="COLUMN", help="A column of X. Repeatable.")],
    y: Annotated[
        list[str] | None, Option("-y", metavar="COLUMN", help="Of Y; by default all the others.")
    ] = None,
    weights: RowWeights = None,
    to: Output,
    engine: Engine,
) -> None:
    """Canonical correlation of two sets of columns."""
    to.prepare([source.file], [])
    frame, (given,) = source.read(weights, text=True, every=not y)
    to.preload()
    first = [find_name(frame.columns, name) for name in x]
    second = (
        frame[[find_name(frame.columns, name) for name in y]] if y else frame.drop(columns=first)
    )
    fit = methods.cancor(frame[first], second, row_weights=given, **vars(engine))
    to.write(fit, fit.plot)
