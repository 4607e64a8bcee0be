"""The findings of Ceravolo et al., Tailoring Machine Learning for Process Mining, on the logs that it uses."""

import polars as pl

import casecast
from benchmarks.common import LOGS, public_log, show
from casecast.insight.causes import causes
from casecast.insight.distributions import fit_distributions
from casecast.insight.profile import profile
from casecast.log.relations import Relations
from casecast.log.variants import variant_table


def table_1() -> None:
    variants = variant_table(public_log("road_traffic"))
    show(
        variants.filter(pl.col("variant").is_in([1, 2, 4, 7, 17, 131, 231])).select(
            "variant", "covered", "covered_share"
        )
    )


def trees() -> None:
    """As in the paper every case counts as finished; with all attributes, and with the one that it names."""
    log = public_log("road_traffic")
    for attributes in log.attributes, ["amount"]:
        for balance in False, True:
            found = causes(
                log.with_attributes(attributes), "duration > 200d", balance_variants=balance, all_closed=True
            )
            print(f"\nAttributes: {len(attributes)}. Balanced: {balance}. Splits: {found.splits}\n{found}\n")


def normality() -> None:
    rows = []
    for name in "road_traffic", "receipt", "bpic2015_1":
        fit = fit_distributions(Relations(public_log(name)).dependencies["dependency"].to_numpy())
        normal = fit.fits.row(by_predicate=pl.col("family") == "normal", named=True)
        rows.append(
            {"log": name, "values": fit.values, "Shapiro W": fit.shapiro_w, "Shapiro p": f"{fit.shapiro_p:.1g}"}
            | {"KS distance": normal["distance"], "KS p": f"{normal['p_value']:.2g}", "nearest": fit.best}
            | {"power law's rank": fit.fits["family"].index_of("power law") + 1}
        )
    show(rows)


def relations() -> None:
    print(*profile(casecast.read_log(LOGS / "patient_treatment.csv.gz")).findings["relations"], sep="\n")
    show(Relations(public_log("road_traffic")).choices.head(1))


if __name__ == "__main__":
    table_1()
    trees()
    normality()
    relations()
