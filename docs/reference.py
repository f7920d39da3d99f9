"""Write reference.md from the signatures and docstrings: python docs/reference.py"""

import inspect
import sys
from pathlib import Path

import jbiplot as jb

PAGE = Path(__file__).with_suffix(".md")

TOPICS = {
    "Principal components": {
        "pca.md": "pca Biplot load",
        "weighted.md": "choose_rank RankChoice",
    },
    "Gower's family": {
        "methods.md": "ca mca nonlinear_pca log_ratio cva biadditive rda cca factor_analysis "
        "ConstraintTest",
    },
    "Resampling": {
        "bootstrap.md": "bootstrap Bootstrap permutation_test parallel_analysis AxisTest",
    },
    "Linear models": {
        "linear-models.md": "mlm LinearModel Hypothesis bootstrap_test TermTest box_m BoxM cancor "
        "CanonicalCorrelation",
        "ridge.md": "ridge Ridge RidgeBootstrap",
    },
    "Ellipsoids": {
        "ellipsoids.md": "Ellipsoid data_ellipsoid DataEllipsoid confidence_ellipsoid osculation",
    },
    "Diagnoses and square matrices": {
        "diagnosis.md": "diagnose Diagnosis diagnose_subtable diagnose_bimodel median_polish "
        "residual_biplot reexpress three_way triadditive",
        "square.md": "symmetric skew hermitian",
    },
    "Maps and pursuit": {
        "distances.md": "mds kernel_pca graph som",
        "pursuit.md": "ics pursuit pursuit_test tour",
    },
    "scikit-learn and given factors": {
        "scikit-learn.md": "from_sklearn from_factors sklearn.PCA sklearn.CA sklearn.MCA "
        "sklearn.CVA sklearn.ICS",
    },
    "Files and devices": {
        "files.md": "read_table read_csv",
        "large.md": "open_table",
        "command-line.md": "cache_compilations",
        "clusters.md": "join_cluster",
    },
    "Errors and warnings": {
        "pca.md": "InputError DataWarning",
        "engine.md": "ConvergenceError",
        "clusters.md": "ClusterError",
    },
}
"""The pages of each section, and the names that each page documents."""

HEAD = """# Reference

Every public name, after `import jbiplot as jb`. Each links to its page, and `help(jb.pca)`
describes the arguments. Classes without a signature are results or errors. `...` stands for
[`device`, `dtype` and, except in transformers, `progress`](engine.md#devices-and-precision).
`python docs/reference.py` writes this page.
"""
VARYING = {
    "load": "What was saved",
    "bootstrap": "`Bootstrap` or `RidgeBootstrap`",
    "permutation_test": "`AxisTest`, `ConstraintTest` or `TermTest`",
}
SHARED = "device", "dtype", "progress"


def public_names() -> set[str]:
    return {*jb.__all__, *(f"sklearn.{name}" for name in jb.sklearn.__all__)} - {"datasets"}


def listed_names() -> list[str]:
    return [x for pages in TOPICS.values() for names in pages.values() for x in names.split()]


def signature(call) -> str:
    given = inspect.signature(call).parameters
    own = [x.replace(annotation=x.empty) for name, x in given.items() if name not in SHARED]
    text = str(inspect.Signature(own))[1:-1].replace("'", '"')
    return f"({', '.join(filter(None, [text, '...' * ('device' in given)]))})"


def returned(function) -> str:
    """The name of the result's class, for which any kind of `Biplot` is just that."""
    written = function.__annotations__.get("return", "Any")
    name = written.__name__ if inspect.isclass(written) else str(written)
    kind = getattr(sys.modules[function.__module__], name, None)
    if inspect.isclass(kind) and issubclass(kind, jb.Biplot):
        return "`Biplot`"
    return VARYING.get(function.__name__, f"`{name}`")


def purpose(thing) -> str:
    return " ".join(thing.__doc__.split("\n\n")[0].split())


def makers(name: str) -> list[str]:
    """The public functions that return this class."""
    functions = (getattr(jb, x) for x in jb.__all__)
    return [x.__name__ for x in functions if inspect.isfunction(x) and f"`{name}`" in returned(x)]


def entry(name: str, page: str) -> list[str]:
    thing = getattr(jb.sklearn if "." in name else jb, name.rpartition(".")[2])
    link = f"[`{name}`]({page})"
    if inspect.isfunction(thing):
        return [f"{link}`{signature(thing)}`", purpose(thing), returned(thing)]
    if "." in name or thing is jb.Ellipsoid:
        return [f"{link}`{signature(thing)}`", purpose(thing), ""]
    if thing is jb.Hypothesis:
        return [link, "The tests of a linear model's term or contrast, as `model[term]` gives.", ""]
    if thing is not jb.Biplot and (found := makers(name)):
        return [link, f"The result of {' and '.join(f'`{x}`' for x in found)}.", ""]
    return [link, purpose(thing), ""]


def table(head: list[str], rows: list[list[str]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    return "".join("| " + " | ".join(x.replace("|", r"\|") for x in row) + " |\n" for row in lines)


def text() -> str:
    parts = [HEAD]
    for topic, pages in TOPICS.items():
        rows = [entry(name, page) for page, names in pages.items() for name in names.split()]
        parts += [f"## {topic}\n", table(["Name", "Purpose", "Returns"], rows)]
    calls = [getattr(jb.datasets, name) for name in (*jb.datasets.NAMES, "path")]
    rows = [[f"`datasets.{x.__name__}{signature(x)}`", purpose(x)] for x in calls]
    parts += [
        "## Datasets\n",
        "Each table is a new pandas frame, under [its own terms](../jbiplot/datasets/CREDITS.md). "
        "`datasets.NAMES` lists them.\n",
        table(["Name", "Contents"], rows),
    ]
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(text(), encoding="utf-8")
