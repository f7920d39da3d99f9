"""jbiplot mlm and jbiplot cancor."""

from dataclasses import dataclass
from typing import Annotated, Any

from typer import Argument, Option

from .. import inference, methods
from ..inference import TermTest
from ..results import BoxM, CanonicalCorrelation, LinearModel
from ..results.hypotheses import statistic_name
from ..results.variates import CanonicalTerm
from ..tables import InputError
from ..tables.align import find_name
from ..tables.arguments import probability
from ..tables.errors import warn
from .common import Engine, Job, RowWeights, Seed, columns, count, find_columns, one_of
from .drawing import Drawing
from .outcome import Outcome

_PLOTS = "he", "pairs", "canonical", "canonical-he", "weights", "covariances"


@dataclass(frozen=True)
class ModelDrawing(Drawing):
    title = "mlm"
    draws = (LinearModel,)
    beside = TermTest, CanonicalTerm, BoxM

    plot: Annotated[str, one_of(_PLOTS, "What -o draws:")] = "he"
    response: Annotated[
        list[str] | None, Option(metavar="NAME", help="A response to draw; three give a 3-D plot.")
    ] = None
    term: Annotated[
        list[str] | None, Option(metavar="NAME", help="Draw and resample only these. Repeatable.")
    ] = None
    size: Annotated[str, one_of(["significance", "effect"], "Scale H by")] = "significance"
    alpha: Annotated[
        float, Option(metavar="P", help="The level of Roy's test, for that scaling.")
    ] = 0.05

    def __post_init__(self) -> None:
        self._choose("plot", _PLOTS)
        self._choose("size", ("significance", "effect", "evidence"))
        probability(self.alpha, "--alpha")

    def canonical(self, model: LinearModel) -> CanonicalTerm:
        return model.canonical(self.term and self.term[0])

    def figure(self, outcome: Outcome) -> Any:
        model, sizes = outcome.result, {"size": self.size, "alpha": self.alpha}
        dims = self.response and [
            find_name(model.response_names, x, "response") for x in self.response
        ]
        match self.plot:
            case "weights":
                return model.plot_weights()
            case "covariances":
                if "box_m" not in outcome.further:
                    raise InputError(
                        "--plot covariances needs a model that was saved with --box-m."
                    )
                return outcome.further["box_m"].plot(dims=dims)
            case "canonical" if model.source is not None:
                return self.canonical(model).plot()
            case "canonical" | "canonical-he":
                if self.plot == "canonical":
                    warn("A saved model has no rows to draw, so this is --plot canonical-he.")
                return self.canonical(model).plot_he(**sizes, hypotheses=self.term)
        classical = outcome.unprinted.get("classical")
        first = classical or model
        draw = first.pairs if self.plot == "pairs" else first.plot
        return draw(dims=dims, terms=self.term, compare=classical and model, **sizes)


@dataclass(frozen=True)
class Tests:
    ss_type: Annotated[
        int, Option("--type", min=1, max=3, metavar="N", help="Of the sums of squares.")
    ] = 2
    statistic: Annotated[str, one_of(["pillai", "wilks", "hotelling-lawley", "roy"])] = "pillai"
    contrast: Annotated[
        list[str] | None,
        Option(
            metavar="FACTOR:LEVEL=WEIGHT,...", help="Such as Site:north=1,south=-1. Repeatable."
        ),
    ] = None
    permutations: Annotated[int | None, count("Test the terms by N permutations.")] = None
    bootstrap: Annotated[int | None, count("Test them by N resamples of the residuals.")] = None
    wild: Annotated[bool, Option("--wild", help="Resample by random signs.")] = False
    seed: Seed = 0
    canonical: Annotated[
        bool, Option("--canonical", help="Add the canonical analysis of the first --term.")
    ] = False
    box_m: Annotated[bool, Option("--box-m", help="Test for equal covariances.")] = False

    def __post_init__(self) -> None:
        if self.wild and not self.bootstrap:
            raise InputError("--wild goes with --bootstrap N.")

    def contrasts(self) -> dict[str, dict]:
        """By factor, and then by a name such as "north vs south"."""
        found: dict[str, dict] = {}
        for text in self.contrast or []:
            factor, weights = _parse_contrast(text)
            sides = ([k for k, x in weights.items() if x * sign > 0] for sign in (1, -1))
            name = " vs ".join(map(" + ".join, sides))
            is_taken = any(name in x for x in found.values())
            found.setdefault(factor, {})[text if is_taken else name] = weights
        return found

    def further(self, model: LinearModel, drawing: ModelDrawing, engine: Engine) -> dict[str, Any]:
        found: dict[str, Any] = {}
        options = {"seed": self.seed, "term": drawing.term, **vars(engine)}
        options["statistic"] = statistic_name(self.statistic)
        if self.permutations:
            test = inference.permutation_test(model, self.permutations, **options)
            found["permutation_test"] = test
        if self.bootstrap:
            test = inference.bootstrap_test(model, self.bootstrap, wild=self.wild, **options)
            found["bootstrap_test"] = test
        if self.canonical or drawing.plot.startswith("canonical"):
            found["canonical"] = drawing.canonical(model)
        if self.box_m or drawing.plot == "covariances":
            found["box_m"] = methods.box_m(model, **vars(engine))
        return found


def _parse_contrast(text: str) -> tuple[str, dict[str, float]]:
    factor, _, listed = text.partition(":")
    pairs = [part.rpartition("=") for part in listed.split(",")]
    try:
        weights = {level.strip(): _fraction(x) for level, _, x in pairs}
    except ValueError, ZeroDivisionError:
        raise InputError(f"--contrast {text} needs the form Site:north=1,south=-1.") from None
    if len(weights) < len(pairs):
        raise InputError(f"--contrast {text} names a level twice.")
    return factor.strip(), weights


def _fraction(text: str) -> float:
    above, _, below = text.partition("/")
    return float(above) / float(below or 1)


def mlm(
    *,
    job: Job,
    formula: Annotated[
        str, Argument(metavar="FORMULA", help="Such as 'y1 + y2 ~ a * b + log(x)'.")
    ],
    weights: RowWeights = None,
    robust: Annotated[bool, Option("--robust", help="Weigh outlying rows down.")] = False,
    keep_na: Annotated[
        bool, Option("--keep-na", help="NA is a factor's level, not a gap.")
    ] = False,
    tests: Tests,
    drawing: ModelDrawing,
    engine: Engine,
) -> None:
    """MANOVA and HE plots.

    The formula names columns and a fixed set of functions, and runs no other code.

    jbiplot mlm pottery.csv "Al + Fe + Mg + Ca + Na ~ Site" --canonical -o he.png
    """
    statistic = statistic_name(tests.statistic)
    options = {"weights": weights, "contrasts": tests.contrasts(), **vars(engine)}
    frame = job.source.variables(na_is_gap=not keep_na)[0]
    job.to.preload()
    model = methods.mlm(formula, frame, tests.ss_type, robust=robust, **options)
    for term in drawing.term or []:
        model[term]  # An unknown one is refused before any resampling.
    unprinted = {}
    if robust and (job.to.output or job.to.save):
        unprinted["classical"] = methods.mlm(formula, frame, tests.ss_type, **options)
    further = tests.further(model, drawing, engine)
    job.write(model, drawing, further=further, unprinted=unprinted, statistic=statistic)


@dataclass(frozen=True)
class CircleDrawing(Drawing):
    title = "cancor"
    draws = (CanonicalCorrelation,)


def cancor(
    *,
    job: Job,
    x: Annotated[list[str], columns("A column of X.", "-x")],
    y: Annotated[list[str] | None, columns("Of Y; by default all the others.", "-y")] = None,
    weights: RowWeights = None,
    drawing: CircleDrawing,
    engine: Engine,
) -> None:
    """Canonical correlation of two sets of columns.

    jbiplot cancor lifecyclesavings.csv -x pop15 -x pop75 -o circle.png
    """
    frame, (by_row,) = job.read(weights, text=True, every=not y)
    first = find_columns(frame, x)
    second = frame[find_columns(frame, y)] if y else frame.drop(columns=first)
    job.write(methods.cancor(frame[first], second, row_weights=by_row, **vars(engine)), drawing)


COMMANDS = mlm, cancor
