"""The commands of the methods that follow PCA's path: jbiplot ca, mca, cva and the others."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from .. import methods
from ..tables import InputError
from ..tables.align import find_name
from .biplots import Labels, Rank, Study
from .common import Scale, Supplementary, Varimax, columns, find_columns, one_of


def ca(
    *,
    rank: Rank = None,
    supplementary: Supplementary = None,
    supplementary_row: Annotated[
        list[str] | None, Option(metavar="ROW", help="Likewise a row. Repeatable.")
    ] = None,
    study: Study,
) -> None:
    """Correspondence analysis of a table of counts.

    jbiplot ca smoke.csv -o smoke.png
    jbiplot ca smoke.csv --csv - --part columns
    """
    options = study.options(rank)
    table, labels, _ = study.read(counts=True)
    rows = table.index if hasattr(table, "index") else table.row_names
    if supplementary_row:
        options["supplementary_rows"] = [find_name(rows, x, "row") for x in supplementary_row]
    fit = methods.ca(table, supplementary_columns=find_columns(table, supplementary), **options)
    study.finish(fit, labels)


def mca(
    *,
    rank: Rank = None,
    metric: Annotated[str, one_of(["chi-square", "emc"])] = "chi-square",
    numeric: Annotated[list[str] | None, columns("A measurement among the categories.")] = None,
    study: Study,
) -> None:
    """Multiple correspondence analysis of categorical or mixed columns.

    jbiplot mca farms.csv -o farms.png
    """
    options = study.options(rank)
    table, labels, _ = study.read(text=True)
    fit = methods.mca(table, metric=metric.lower(), numeric=find_columns(table, numeric), **options)
    study.finish(fit, labels)


def nonlinear_pca(
    *,
    rank: Rank = None,
    ordered: Annotated[
        list[str] | None, columns("An ordered column; COLUMN=low,mid,high gives the order.")
    ] = None,
    nominal: Annotated[list[str] | None, columns("A column of numbers that are labels.")] = None,
    study: Study,
) -> None:
    """PCA with optimal scaling of nominal and ordered columns.

    jbiplot nonlinear-pca farms.csv --ordered Mois=M1,M2,M4,M5 -o farms.png
    """
    options = study.options(rank)
    table, labels, _ = study.read(text=True)
    options["nominal"] = find_columns(table, nominal)
    options["ordered"] = [_put_in_order(table, given) for given in ordered or []]
    study.finish(methods.nonlinear_pca(table, **options), labels)


def _put_in_order(table: Any, given: str) -> Any:
    """Apply one --ordered option to the frame, and return its column's name."""
    import pandas as pd

    name, _, order = given.partition("=")
    name = find_name(table.columns, name)
    if not order:
        if table[name].dtype.kind not in "fiu" and not getattr(table[name].dtype, "ordered", False):
            raise InputError(f"Give the order of {name!r}, as in --ordered {name}=low,mid,high.")
        return name
    levels = [x.strip() for x in order.split(",")]
    text = table[name].convert_dtypes().astype("string")
    lacking = text[text.notna() & ~text.isin(levels)]
    if len(lacking) or len(set(levels)) < len(levels):
        problem = f"{lacking.iloc[0]} is left out" if len(lacking) else "repeats one"
        raise InputError(f"--ordered {given} must name each category once, but {problem}.")
    table[name] = pd.Categorical(text, levels, ordered=True)
    return name


def cva(
    *,
    rank: Rank = None,
    weighted: Annotated[bool, Option("--weighted/--unweighted", help="By class size.")] = True,
    study: Study,
) -> None:
    """Canonical variate analysis of the classes in the --groups column.

    jbiplot cva iris.csv --groups Species --regions Species --axes -o iris.png
    """
    if study.groups is None:
        raise InputError("Name the column of classes with --groups COLUMN.")
    options = study.options(rank)
    table, labels, _ = study.read()
    fit = methods.cva(table, labels.groups, weighted=weighted, **options)
    study.finish(fit, labels._replace(groups=None))


def biadditive(
    *, rank: Rank = None, model: Annotated[str, one_of(["ammi", "gge"])] = "ammi", study: Study
) -> None:
    """The AMMI or GGE model of a two-way table, with its ANOVA.

    jbiplot biadditive barley.csv --model gge -o barley.png
    """
    options = study.options(rank)
    table, labels, _ = study.read()
    study.finish(methods.biadditive(table, model=model.lower(), **options), labels)


def log_ratio(
    *,
    rank: Rank = None,
    weighted: Annotated[bool, Option("--weighted", help="By the margins.")] = False,
    study: Study,
) -> None:
    """Log-ratio analysis of compositions.

    jbiplot log-ratio pottery.csv --groups Site -o pottery.png
    """
    options = study.options(rank)
    table, labels, _ = study.read()
    study.finish(methods.log_ratio(table, weighted=weighted, **options), labels)


def factor_analysis(*, rank: Rank = None, varimax: Varimax = False, study: Study) -> None:
    """Maximum-likelihood factor analysis.

    jbiplot factor-analysis wine.csv --groups cultivar --varimax -o factors.png
    """
    options = study.options(rank)
    table, labels, _ = study.read()
    fit = methods.factor_analysis(table, **options)
    study.finish(fit.varimax() if varimax else fit, labels)


@dataclass(frozen=True)
class Constraints:
    constraint: Annotated[list[str] | None, columns("A constraint.", "--constraint", "-x")] = None
    constraints: Annotated[
        Path | None, Option(metavar="FILE", help="A file of them; -x then picks among its columns.")
    ] = None

    def __post_init__(self) -> None:
        if not (self.constraint or self.constraints):
            raise InputError("Name the constraints with -x COLUMN, or with --constraints FILE.")

    def read(self, study: Study, **how: Any) -> tuple[Any, Any, Labels]:
        """The responses, the constraints and the rows' labels."""
        import pandas as pd

        if self.constraints:
            table, labels, _ = study.read(**how)
            X = study.job.source.like(self.constraints, text=True)
            return table, X[find_columns(X, self.constraint)] if self.constraint else X, labels
        names = self.constraint or []
        table, labels, taken = study.read(*names, **how)
        each = zip(names, taken, strict=True)
        return table, pd.DataFrame({getattr(x, "name", name): x for name, x in each}), labels


def rda(*, constraints: Constraints, rank: Rank = None, scale: Scale = False, study: Study) -> None:
    """Redundancy analysis of responses under constraints.

    jbiplot rda lifecyclesavings.csv -x pop15 -x pop75 --scale -o savings.png
    """
    options = study.options(rank)
    Y, X, labels = constraints.read(study)
    study.finish(methods.rda(Y, X, scale=scale, **options), labels)


def cca(*, constraints: Constraints, rank: Rank = None, study: Study) -> None:
    """Canonical correspondence analysis of counts under constraints.

    jbiplot cca varespec.csv --row-names site --constraints varechem.csv -x Al -x P -o sites.png
    """
    options = study.options(rank)
    Y, X, labels = constraints.read(study, counts=True)
    study.finish(methods.cca(Y, X, **options), labels)


COMMANDS = ca, mca, nonlinear_pca, cva, biadditive, log_ratio, rda, cca, factor_analysis
