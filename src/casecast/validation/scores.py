"""What really happened after each forecast, and how near the forecast came."""

import numpy as np
import polars as pl

from casecast.log import DAY, EventLog

SAID_CLOSED = 0.5  # the chance of being closed from which a case counts as said to be
LONGEST_TRUE_PATH = 400  # steps, twice a forecast's; a case's whole suffixes would take the square of its length


def rows_of(forecasts: pl.DataFrame, log: EventLog) -> np.ndarray:
    """The event of `log` after which each forecast was made."""
    cases = pl.DataFrame({"case": log.events["case"][log.first], "first": log.first})
    first = forecasts.select("case").join(cases, on="case", how="left", maintain_order="left")["first"]
    return (first + forecasts["step"] - 1).to_numpy()


def with_truth(forecasts: pl.DataFrame, log: EventLog, finished: np.ndarray) -> pl.DataFrame:
    """Adds what the later `log` shows. `finished` says which of its cases ran to their end.

    `true_next`, `true_wait` and `true_closed` are null while unknown. `true_remaining`, `true_path` and its length
    `true_steps` are filled where the case went on and finished. Times are days from the forecast's `as_of`.
    """
    rows = rows_of(forecasts, log)
    number = log.case_of[rows]
    last = log.last[number]
    following, going, done = np.minimum(rows + 1, last), pl.Series(rows < last), pl.Series(finished[number])
    activity, times = log.events["activity"], log.events["timestamp"].to_physical()
    truth = {
        "true_next": pl.when(going).then(activity[following]),
        "true_closed": pl.when(going | done).then(~going),
    }
    if "as_of" in forecasts.columns:
        as_of = forecasts["as_of"].to_physical()
        truth["true_wait"] = pl.when(going).then((times[following] - as_of) / DAY)
        truth["true_remaining"] = pl.when(going & done).then((times[last] - as_of) / DAY)
    if "path" in forecasts.columns:
        start, steps = pl.lit(pl.Series(rows + 1)), pl.lit(pl.Series(last - rows))
        path = pl.lit(activity.implode()).list.slice(start, steps.clip(upper_bound=LONGEST_TRUE_PATH))
        truth["true_path"], truth["true_steps"] = (pl.when(going & done).then(each) for each in (path, steps))
    return forecasts.with_columns(**truth)


def _similarities(paths: pl.DataFrame) -> pl.Series:
    """One minus the normalised Damerau–Levenshtein (OSA) distance between each path and the true one.

    The steps that a true path was too long to hold count as missed.
    """
    from rapidfuzz.distance import OSA
    from rapidfuzz.process import cpdist

    found = [np.zeros(0)]
    for part in paths.drop("true_steps").iter_slices():
        hashed = [column.list.eval(pl.element().hash() // 16).to_list() for column in part]
        found.append(cpdist(*hashed, scorer=OSA.normalized_similarity))
    return pl.Series(np.concatenate(found)) * paths["true_path"].list.len() / paths["true_steps"]


def marked(rows: pl.DataFrame, *, end_is_class: bool) -> pl.DataFrame:
    """Adds to rows with truth the classes that are compared (`said`, `happened`; null is the end) and their scores.

    With `end_is_class`, ending competes with the activities; without, only cases that went on are marked.
    """
    p_closed, going = pl.col("p_closed"), pl.col("true_next").is_not_null()
    suffixes = ("", "_2", "_3")
    place = pl.coalesce(
        pl.when(pl.col(f"next_activity{s}") == pl.col("true_next")).then(n) for n, s in enumerate(suffixes)
    )
    chance = pl.col("true_probability") if "true_probability" in rows.columns else pl.lit(None, pl.Float64)
    counted, said = going, pl.col("next_activity")
    if end_is_class:
        end_place = pl.sum_horizontal((1 - p_closed) * pl.col(f"next_probability{s}") >= p_closed for s in suffixes)
        place = pl.when(going).then(place + (end_place <= place)).otherwise(end_place)
        chance = pl.when(going).then((1 - p_closed) * chance).otherwise(p_closed)
        counted, said = pl.col("true_closed").is_not_null(), pl.when(end_place > 0).then(said)
    rows = rows.with_columns(
        said=said,
        happened="true_next",
        place=pl.when(counted).then(place.fill_null(3) + 1),
        log_loss=pl.when(counted).then(-chance.clip(1e-6).log()),
    )
    if "true_path" in rows.columns:
        known = rows["true_path"].is_not_null()
        similarity = pl.repeat(None, len(rows), dtype=pl.Float64, eager=True)
        found = _similarities(rows.select("path", "true_path", "true_steps").filter(known))
        rows = rows.with_columns(path_similarity=similarity.scatter(known.arg_true(), found))
    return rows


def _by_class(rows: pl.DataFrame) -> dict[str, float | None]:
    """Means over the classes that happened."""
    from sklearn.metrics import multilabel_confusion_matrix, precision_recall_fscore_support

    if (rows := rows.select("said", "happened").filter(rows["place"].is_not_null())).is_empty():
        return dict.fromkeys(["macro_f1", "sensitivity", "specificity"])
    happened, said = np.split(pl.concat([rows["happened"], rows["said"]]).rank("dense").fill_null(0).to_numpy(), 2)
    classes = np.unique(happened)
    _, recall, f1, _ = precision_recall_fscore_support(happened, said, labels=classes, average="macro", zero_division=0)
    true_negatives, false_positives = multilabel_confusion_matrix(happened, said, labels=classes)[:, 0].T
    specificity = np.mean(true_negatives / (true_negatives + false_positives)) if len(classes) > 1 else None
    return {"macro_f1": f1, "sensitivity": recall, "specificity": specificity}


def measures(columns: list[str]) -> dict[str, pl.Expr]:
    """The scores of marked rows that have these columns, as expressions for any grouping."""
    scores = {
        "forecasts": pl.col("place").count(),
        "accuracy": (pl.col("place") == 1).mean(),
        "top_2": (pl.col("place") <= 2).mean(),
        "top_3": (pl.col("place") <= 3).mean(),
        "log_loss": pl.col("log_loss").mean(),
    }
    if "true_wait" in columns:
        wait, left = pl.col("true_wait"), pl.col("true_remaining")
        low, high = pl.col("remaining_days_low"), pl.col("remaining_days_high")
        missed = (low - left).clip(0) + (left - high).clip(0)
        scores |= {
            "wait_mae": (pl.col("next_in_days") - wait).abs().mean(),
            "wait_rmse": (pl.col("next_in_days_mean") - wait).pow(2).mean().sqrt(),
            "remaining_mae": (pl.col("remaining_days") - left).abs().mean(),
            "remaining_rmse": (pl.col("remaining_days") - left).pow(2).mean().sqrt(),
            "coverage": (missed < 1 / 86_400).mean(),
            "interval_score": (high - low + 10 * missed).mean(),
        }
    if "path_similarity" in columns:
        scores["path_similarity"] = pl.col("path_similarity").mean()
    return scores


def banded(chance: pl.Expr) -> pl.Expr:
    """The tenth, from 0 to 9, in which a chance lies."""
    return (chance * 10).floor().clip(0, 9).cast(pl.Int64)


def chance_scores(chances: pl.Series, truths: pl.Series) -> dict[str, float | None]:
    """AUC, Brier score and calibration error (the mean gap over ten bands) of chances, where the truth is known.

    >>> chance_scores(pl.Series([0.0, 0.5, 0.5, 1.0]), pl.Series([False, False, True, True]))
    {'auc': 0.875, 'brier': 0.125, 'calibration_error': 0.0}
    """
    from sklearn.metrics import brier_score_loss, roc_auc_score

    rows = pl.DataFrame({"chance": chances, "truth": truths.cast(pl.Float64)}).drop_nulls()
    if rows.is_empty():
        return dict.fromkeys(["auc", "brier", "calibration_error"])
    chance, truth = rows["chance"].to_numpy().clip(0, 1), rows["truth"].to_numpy()
    gap = (pl.col("chance") - pl.col("truth")).mean().over(banded(pl.col("chance")))
    return {
        "auc": float(roc_auc_score(truth, chance)) if truth.min() < truth.max() else None,
        "brier": float(brier_score_loss(truth, chance, pos_label=1)),
        "calibration_error": rows.select(gap.abs().mean()).item(),
    }


def scores(rows: pl.DataFrame) -> dict[str, float | None]:
    """Every score of some marked rows."""
    from sklearn.metrics import f1_score

    known = rows.select("true_closed", "p_closed").drop_nulls("true_closed")
    is_open, said_open = ~known["true_closed"].to_numpy(), known["p_closed"].to_numpy() < SAID_CLOSED
    open_f1 = float(f1_score(is_open, said_open)) if (is_open | said_open).any() else None
    return rows.select(**measures(rows.columns)).row(0, named=True) | _by_class(rows) | {"open_f1": open_f1}
