"""The commands of the methods that follow PCA's path: jbiplot ca, mca, cva and the others."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from .. import methods
from ..results import Biplot
from ..tables import InputError
from ..tables.align import find_name
from .common import Engine, Output
from .report import Report
from .resampling import Resampling
from .source import Input, column_names


def _columns(help: str) -> Any:
    return Option(metavar="COLUMN", help=f"{help} Repeatable.")


@dataclass(frozen=True, kw_only=True)
class Run:
    rank: Annotated[int | None, Option(min=1, help="The number of axes.  [default: 2]")] = None
    resampling: Resampling
    report: Report
    to: Output
    source: Input
    engine: Engine

    def start(
        self,
        *names: str | None,
        text: bool = False,
        other: Path | None = None,
        square: bool = False,
        figure: Path | None = None,
    ) -> tuple:
        """The table, the columns that `finish` takes, the named ones, and the method's options."""
        options = {"rank": self.report.check(self.rank, self.resampling), **vars(self.engine)}
        written = [self.report.scree, self.resampling.checkpoint, figure]
        self.to.prepare([self.source.file, other], written)
        shared = self.report.groups, *self.resampling.columns
        table, columns = self.source.read(*shared, *names, text=text, every=not square)
        table = self.source.squared(table) if square else table
        self.to.preload()
        return table, columns[:3], columns[3:], options

    def finish(self, fit: Biplot, columns: list[Any]) -> None:
        self.report.write(fit, columns, self.resampling, self.engine, self.to)


def _found(table: Any, names: list[str] | None) -> list | None:
    return names and [find_name(column_names(table), name) for name in names]


def ca(
    *,
    supplementary: Annotated[
        list[str] | None, _columns("Show a column without fitting it.")
    ] = None,
    supplementary_row: Annotated[list[str] | None, Option(metavar="ROW", help="Likewise.")] = None,
    run: Run,
) -> None:
    """Correspondence analysis of a table of counts."""
    table, columns, _, options = run.start()
    rows = table.index if hasattr(table, "index") else table.row_names
    options["supplementary_rows"] = supplementary_row and [
        find_name(rows, x, "row") for x in supplementary_row
    ]
    run.finish(
        methods.ca(table, supplementary_columns=_found(table, supplementary), **options), columns
    )


def mca(
    *,
    metric: Annotated[str, Option(help="chi-square, or emc for matching.")] = "chi-square",
    numeric: Annotated[list[str] | None, _columns("A measurement among the categories.")] = None,
    run: Run,
) -> None:
    """Multiple correspondence analysis of categorical or mixed columns."""
    table, columns, _, options = run.start(text=True)
    run.finish(
        methods.mca(table, metric=metric, numeric=_found(table, numeric), **options), columns
    )


def nonlinear_pca(
    *,
    ordered: Annotated[
        list[str] | None, _columns("An ordered column; COLUMN=low,mid,high gives the order.")
    ] = None,
    nominal: Annotated[list[str] | None, _columns("A column of numbers that are labels.")] = None,
    run: Run,
) -> None:
    """PCA with optimal scaling of nominal and ordered columns."""
    import pandas as pd

    table, columns, _, options = run.start(text=True)
    options |= {"nominal": _found(table, nominal), "ordered": []}
    for given in ordered or []:
        name, _, order = given.partition("=")
        options["ordered"].append(name := find_name(table.columns, name))
        if order:
            levels, text = (
                [x.strip() for x in order.split(",")],
                table[name].convert_dtypes().astype("string"),
            )
            if len(lacking := text[text.notna() & ~text.isin(levels)]) or len(set(levels)) < len(
                levels
            ):
                raise InputError(
                    f"--ordered {given} must name each category once, but "
                    f"{', '.join(lacking[:1]) + ' is left out' if len(lacking) else 'repeats one'}."
                )
            table[name] = pd.Categorical(text, levels, ordered=True)
        elif table[name].dtype.kind not in "fiu" and not getattr(
            table[name].dtype, "ordered", False
        ):
            raise InputError(f"Give the order of {name!r}, as in --ordered {name}=low,mid,high.")
    run.finish(methods.nonlinear_pca(table, **options), columns)


def cva(
    *,
    weighted: Annotated[bool, Option("--weighted/--unweighted", help="By class size.")] = True,
    run: Run,
) -> None:
    """Canonical variate analysis of the classes in the --groups column."""
    if run.report.groups is None:
        raise InputError("Name the column of classes with --groups COLUMN.")
    table, columns, _, options = run.start()
    run.finish(methods.cva(table, columns[0], weighted=weighted, **options), [None, *columns[1:]])


def biadditive(*, model: Annotated[str, Option(help="ammi or gge.")] = "ammi", run: Run) -> None:
    """The AMMI or GGE model of a two-way table, with its ANOVA."""
    table, columns, _, options = run.start()
    run.finish(methods.biadditive(table, model=model, **options), columns)


def log_ratio(
    *, weighted: Annotated[bool, Option("--weighted", help="By the margins.")] = False, run: Run
) -> None:
    """Log-ratio analysis of compositions."""
    table, columns, _, options = run.start()
    run.finish(methods.log_ratio(table, weighted=weighted, **options), columns)


def factor_analysis(
    *, varimax: Annotated[bool, Option("--varimax", help="Rotate the factors.")] = False, run: Run
) -> None:
    """Maximum-likelihood factor analysis."""
    table, columns, _, options = run.start()
    fit = methods.factor_analysis(table, **options)
    run.finish(fit.varimax() if varimax else fit, columns)


@dataclass(frozen=True)
class Constraints:
    constraint: Annotated[
        list[str] | None, Option("--constraint", "-x", metavar="COLUMN", help="Repeatable.")
    ] = None
    constraints: Annotated[
        Path | None, Option(metavar="FILE", help="A file of them; -x then picks among its columns.")
    ] = None

    def fit(self, method: Any, run: Run, **options: Any) -> None:
        import pandas as pd

        if not (self.constraint or self.constraints):
            raise InputError("Name the constraints with -x COLUMN, or with --constraints FILE.")
        own = [] if self.constraints else self.constraint or []
        table, columns, taken, shared = run.start(*own, other=self.constraints)
        if self.constraints:
            X = run.source.like(self.constraints, text=True)
            X = X[_found(X, self.constraint)] if self.constraint else X
        else:
            X = pd.DataFrame(
                {getattr(x, "name", name): x for name, x in zip(own, taken, strict=True)}
            )
        run.finish(method(table, X, **shared, **options), columns)


def rda(
    *,
    constraints: Constraints,
    scale: Annotated[bool, Option("--scale", help="Scale the responses.")] = False,
    run: Run,
) -> None:
    """Redundancy analysis of responses under constraints."""
    constraints.fit(methods.rda, run, scale=scale)


def cca(*, constraints: Constraints, run: Run) -> None:
    """Canonical correspondence analysis of counts under constraints."""
    constraints.fit(methods.cca, run)


COMMANDS = ca, mca, nonlinear_pca, cva, biadditive, log_ratio, rda, cca, factor_analysis
