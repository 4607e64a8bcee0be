from json import dumps
from typing import TYPE_CHECKING

from casecast.cli.options import AllClosed, AsOf, EndsWith, Json, Seed
from casecast.cli.output import printable, show
from casecast.cli.source import LogArgument, Source

if TYPE_CHECKING:
    from casecast.insight.profile import Profile

TOP, STEPS = 8, 8  # rows of a table, and activities of a variant


def profile(
    log: LogArgument,
    *,
    json: Json = False,
    as_of: AsOf = None,
    all_closed: AllClosed = False,
    ends_with: EndsWith = None,
    seed: Seed = 0,
    source: Source,
) -> None:
    """Describe a log: its data quality, variants, concurrency, distributions and clusters."""
    from casecast.insight.profile import profile

    found = profile(source.read(log), as_of=as_of, ends_with=ends_with or (), all_closed=all_closed, seed=seed)
    if json:
        print(dumps(found.to_dict()))
    else:
        _for_people(found)


def _for_people(found: "Profile") -> None:
    import polars as pl
    from rich.console import Console

    trace, percent = pl.col("activities"), pl.format("{}%", (100 * pl.col("share")).round(1))
    shortened = pl.when(trace.list.len() > STEPS).then(trace.list.head(STEPS).list.concat(pl.lit("…"))).otherwise(trace)
    fits = [
        fit.fits.head(1).select(pl.lit(name).alias("of"), pl.col("family").alias("nearest"), "parameters", "distance")
        for name, fit in found.distributions.items()
    ]
    tables = {
        "quality": [found.attributes.drop("left_out").head(3 * TOP)],
        "variants": [
            found.pareto.with_columns(share=percent),
            found.variants.head(TOP).select("cases", "median_days", activities=shortened),
        ],
        "relations": [found.dependencies.head(TOP)],
        "distributions": [pl.concat(fits)] if fits else [],
        "clusters": [found.clusters.table.with_columns(share=percent)],
    }
    console = Console(markup=False, highlight=False, emoji=False)
    for topic, lines in found.findings.items():
        console.print(topic.capitalize(), style="bold")
        console.print("\n".join(map(printable, lines)), end="\n\n")
        for table in tables.get(topic, []):
            if table.height:
                show(table, limit=None)
                console.print()
