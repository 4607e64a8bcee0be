"""How activities relate: the Heuristics Miner's dependencies, and concurrency, choice and optionality.

Everything is held as tables of pairs, so thousands of activities cost no square matrix.
"""

from functools import cached_property

import numpy as np
import polars as pl

from casecast.log.eventlog import EventLog
from casecast.log.variants import variant_ids

DEPENDENT, EXCLUSIVE = 0.9, 0.1  # the miner's usual thresholds
RARER_ORDER = 0.1  # the least share of a pair's adjacencies that its rarer order has, if the pair is concurrent
ALTERNATIVES = 12  # successors of one activity that are compared


class Relations:
    """The relations in a log. Each table is computed on first use, from each variant once."""

    def __init__(self, log: EventLog) -> None:
        _, examples, cases = np.unique(variant_ids(log), return_index=True, return_counts=True)
        variants, activity = log.cases(examples), pl.col("activity")
        self.evidence = min(5, log.n_cases / 100)  # times that an order must be seen, to be more than noise
        self.events = variants.events.select(
            "activity",
            variant=variants.case_of,
            step=variants.step,
            cases=cases[np.argsort(examples)][variants.case_of],
            following=pl.when(pl.Series(variants.followed)).then(activity.shift(-1)),
        )

    @cached_property
    def _occurrences(self) -> pl.DataFrame:
        """A row for each activity of each variant."""
        return self.events.group_by("variant", "activity", maintain_order=True).agg(
            pl.col("cases").first(), first=pl.col("step").min()
        )

    @cached_property
    def dependencies(self) -> pl.DataFrame:
        """For each `source` that a `target` directly follows: how often (`count`), how often the other way
        (`reverse`), and the `dependency` (count - reverse) / (count + reverse + 1). A loop has count / (count + 1).
        """
        pairs = (
            self.events.drop_nulls("following")
            .group_by(source="activity", target="following")
            .agg(count=pl.col("cases").sum())
        )
        reverse = pairs.select(source="target", target="source", reverse="count").filter(_DISTINCT)
        count, back = pl.col("count"), pl.col("reverse")
        return (
            pairs.join(reverse, on=["source", "target"], how="left")
            .with_columns(back.fill_null(0))
            .with_columns(dependency=(count - back) / (count + back + 1))
            .sort(["count", "source", "target"], descending=[True, False, False])
        )

    @cached_property
    def concurrent(self) -> pl.DataFrame:
        """The pairs `a`, `b` that happen in either order, with how often each comes directly before the other.

        `parallelism` is 1 when both orders are equally common. A loop a, b, a also shows both orders, so each
        order must be common among the first occurrences in a case too.
        """
        count, back = pl.col("count"), pl.col("reverse")
        pairs = self.dependencies.filter(
            pl.col("source") < pl.col("target"),
            _both_common(count, back),
            pl.min_horizontal(count, back) >= self.evidence,
        )
        firsts = (
            self._together(pairs.select(a="source", b="target"))
            .group_by("a", "b")
            .agg(
                ahead=(pl.col("cases") * (pl.col("first") < pl.col("first_b"))).sum(),
                behind=(pl.col("cases") * (pl.col("first") > pl.col("first_b"))).sum(),
            )
            .filter(_both_common(pl.col("ahead"), pl.col("behind")))
            .collect(engine="streaming")
        )
        return pairs.select(
            a="source", b="target", a_then_b=count, b_then_a=back, parallelism=1 - (count - back).abs() / (count + back)
        ).join(firsts, on=["a", "b"], how="semi", maintain_order="left")

    def _together(self, pairs: pl.DataFrame) -> pl.LazyFrame:
        """A row for each of `pairs` in each variant that has both its activities: too many to hold, so stream it."""
        occurrences = self._occurrences.lazy()
        return (
            occurrences.join(pairs.lazy().with_columns(activity="a"), on="activity")
            .drop("activity")
            .join(occurrences.drop("cases"), left_on=["variant", "b"], right_on=["variant", "activity"], suffix="_b")
        )

    @cached_property
    def choices(self) -> pl.DataFrame:
        """Exclusive choices: `after` an activity comes `a` or `b`. `both` counts the cases that have the two anywhere.

        As in the miner, a split is exclusive where its branches seldom follow each other directly.
        """
        branches = (
            self.dependencies.filter(_DISTINCT, pl.col("dependency") >= DEPENDENT)
            .group_by("source", maintain_order=True)
            .head(ALTERNATIVES)
            .select(after="source", a="target", a_count="count")
        )
        ends = pl.col("source"), pl.col("target")
        neighbours = self.dependencies.group_by(a=pl.min_horizontal(ends), b=pl.max_horizontal(ends)).agg(
            pl.sum("count")
        )
        pairs = (
            branches.join(branches.rename({"a": "b", "a_count": "b_count"}), on="after")
            .filter(pl.col("a") < pl.col("b"))
            .join(neighbours, on=["a", "b"], how="left")
            .filter(pl.col("count").fill_null(0) < EXCLUSIVE * (pl.col("a_count") + pl.col("b_count") + 1))
            .join(self.concurrent, on=["a", "b"], how="anti")
        )
        both = self._together(pairs.select("a", "b").unique()).group_by("a", "b").agg(both=pl.col("cases").sum())
        return (
            pairs.join(both.collect(engine="streaming"), on=["a", "b"], how="left")
            .sort([pl.min_horizontal("a_count", "b_count"), "after", "a", "b"], descending=[True, False, False, False])
            .select("after", "a", "b", "a_count", "b_count", pl.col("both").fill_null(0))
        )

    @cached_property
    def activities(self) -> pl.DataFrame:
        """For each activity its `events` and `cases`, and two degrees from 0 to 1.

        `parallelism` is that of its most parallel pair. `optionality` is the share of cases that skip it, among those
        that went through its place: that have its usual predecessor and its usual successor, concurrent ones aside.
        """
        mirrored = pl.concat([self.concurrent.select(source=x, target=y, p="parallelism") for x, y in ("ab", "ba")])
        steps = self.dependencies.filter(_DISTINCT).join(mirrored, on=["source", "target"], how="anti")
        starts = self.events.filter(step=1).group_by(target="activity").agg(count=pl.sum("cases"))
        ends = self.events.filter(pl.col("following").is_null()).group_by(source="activity").agg(count=pl.sum("cases"))
        steps = pl.concat([steps, starts, ends], how="diagonal").sort(
            ["count", "source", "target"], descending=[True, False, False]
        )
        # An activity that usually starts or ends a case has one neighbour only.
        places = (
            steps.group_by(own="target")
            .agg(a=pl.col("source").first())
            .join(steps.group_by(own="source").agg(b=pl.col("target").first()), on="own")
            .with_columns(a=pl.coalesce("a", "b"), b=pl.coalesce("b", "a"))
        )
        having = self._occurrences.select("variant", own="activity", has=True)
        optionality = (
            self._together(places)
            .join(having.lazy(), on=["variant", "own"], how="left")
            .group_by(activity="own")
            .agg(optionality=(pl.col("cases") * pl.col("has").is_null()).sum() / pl.col("cases").sum())
            .collect(engine="streaming")
        )
        return (
            self.events.group_by("activity")
            .agg(events=pl.col("cases").sum())
            .join(self._occurrences.group_by("activity").agg(pl.col("cases").sum()), on="activity")
            .join(mirrored.group_by(activity="source").agg(parallelism=pl.col("p").max()), on="activity", how="left")
            .join(optionality, on="activity", how="left")
            .with_columns(pl.col("parallelism", "optionality").fill_null(0.0))
            .sort(["events", "activity"], descending=[True, False])
        )

    @cached_property
    def parallel_sets(self) -> list[list[str]]:
        """Sets of activities that are all concurrent with each other, the most frequent first. Each pair is in one."""
        pairs = self.concurrent.sort(pl.col("a_then_b") + pl.col("b_then_a"), descending=True, maintain_order=True)
        partners: dict[str, set[str]] = {}
        for a, b in pairs.select("a", "b").iter_rows():
            partners.setdefault(a, set()).add(b)
            partners.setdefault(b, set()).add(a)
        sets: list[set[str]] = []
        for a, b in pairs.select("a", "b").iter_rows():
            if not any({a, b} <= found for found in sets):
                sets.append(members := {a, b})
                for candidate in sorted(partners[a] & partners[b]):
                    if members <= partners[candidate]:
                        members.add(candidate)
        return [sorted(members) for members in sets]


_DISTINCT = pl.col("source") != pl.col("target")


def _both_common(one: pl.Expr, other: pl.Expr) -> pl.Expr:
    rarer = pl.min_horizontal(one, other)
    return (rarer > 0) & (rarer >= RARER_ORDER * (one + other))
