"""Classic tables, as pandas frames. CREDITS.md in this folder gives their sources and terms."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from ..tables.arguments import choice
from ..tables.reading import read_csv

if TYPE_CHECKING:
    import pandas as pd

NAMES = tuple(sorted(file.stem for file in Path(__file__).parent.glob("*.csv")))


def path(name: str) -> Path:
    """The CSV file of a table, for use on the command line."""
    return Path(__file__).with_name(f"{choice(name, 'name', NAMES)}.csv")


def airquality() -> pd.DataFrame:
    """Four daily readings in New York in 1973, with 44 missing cells (Chambers et al. 1983)."""
    return read_csv(path("airquality"))


def galton() -> pd.DataFrame:
    """The heights in inches of 928 adult children and their mid-parents (Galton 1886)."""
    return read_csv(path("galton"))


def longley() -> pd.DataFrame:
    """`Employed` and six collinear economic series for 16 years (Longley 1967)."""
    return read_csv(path("longley"))


def stars() -> pd.DataFrame:
    """Temperature and light of 47 stars, four of them giants (Rousseeuw and Leroy 1987)."""
    return read_csv(path("stars"))


def iris() -> pd.DataFrame:
    """Four measurements and the `Species` of 150 irises (Anderson 1935; Fisher 1936)."""
    return read_csv(path("iris"))


def usarrests() -> pd.DataFrame:
    """Arrests per 100,000 and percent urban population of the US states, 1973 (McNeil 1977)."""
    return read_csv(path("usarrests"))


def wine() -> pd.DataFrame:
    """The `cultivar` and 13 chemical measurements of 178 Italian wines (Forina et al.; UCI)."""
    return read_csv(path("wine"))


def smoke() -> pd.DataFrame:
    """Fictitious counts of five staff groups by four levels of smoking (Greenacre 1984)."""
    return read_csv(path("smoke"))


def farms() -> pd.DataFrame:
    """Four categorical variables of 20 farms on Terschelling (Gower and Hand 1996)."""
    return read_csv(path("farms"))


def pottery() -> pd.DataFrame:
    """The `Site` and five oxides of 26 Romano-British pots (Tubb et al. 1980)."""
    return read_csv(path("pottery"))


def barley() -> pd.DataFrame:
    """Two years' mean yields of ten varieties at six sites in Minnesota (Immer et al. 1934)."""
    return read_csv(path("barley"))


def varespec() -> pd.DataFrame:
    """The cover of 44 species at 24 sites in lichen pastures (Väre et al. 1995)."""
    return read_csv(path("varespec"), "site").rename(index=str)


def varechem() -> pd.DataFrame:
    """14 soil measurements at the sites of `varespec`."""
    return read_csv(path("varechem"), "site").rename(index=str)


def salaries() -> pd.DataFrame:
    """The `rank`, `discipline`, years and salary of 397 professors (Fox and Weisberg 2019)."""
    return read_csv(path("salaries"))


def lifecyclesavings() -> pd.DataFrame:
    """Savings, age structure and income of 50 countries, 1960-70 (Belsley et al. 1980)."""
    return read_csv(path("lifecyclesavings"))


def temperatures() -> pd.DataFrame:
    """Mean temperatures in Fahrenheit for seven months in three cities (Tukey 1977)."""
    return read_csv(path("temperatures"))


def telephones() -> pd.DataFrame:
    """Thousands of telephones in seven regions and seven years (AT&T 1961; Tukey 1977)."""
    return read_csv(path("telephones"), header=True)


def finger_limens() -> pd.DataFrame:
    """The `limen` of a change in pull, by `person`, `weight` and `rate` (Johnson 1949)."""
    return read_csv(path("finger_limens"))


def ports() -> pd.DataFrame:
    """Sea miles between eight South American ports (World Almanac; Tukey 1977)."""
    return read_csv(path("ports"))


def occupational_status() -> pd.DataFrame:
    """British men by their fathers' status (rows) and their own (columns) (Goodman 1979)."""
    return read_csv(path("occupational_status"), "father", header=True).rename(index=str)


def eurodist() -> pd.DataFrame:
    """Kilometres by road between 21 European cities."""
    return read_csv(path("eurodist"))
