"""`evaluate` with 1,000 resamples beside a bootstrap loop over scikit-learn's metrics, on simulated cohorts.

The loop is timed on fewer resamples and scaled to 1,000. It computes 12 measures, or just AUROC and AUPRC, and no
curves; `evaluate` computes 20 measures and all its curves.
Both sides are called once beforehand, so imports and compilation are not timed.

    python benchmarks/evaluate.py
"""

import statistics
import time

import numpy as np
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from rarecast.api.evaluate import evaluate
from rarecast.simulate import OUTCOME, simulate

RESAMPLES = 1000
LOOP_RESAMPLES = {5_000: 100, 250_000: 5}


def two_measures(y, p, threshold):
    return [metrics.roc_auc_score(y, p), metrics.average_precision_score(y, p)]


def twelve_measures(y, p, threshold):
    flagged = p >= threshold
    tn, fp, fn, tp = metrics.confusion_matrix(y, flagged).ravel()
    return [
        *two_measures(y, p, threshold),
        *(each(y, p) for each in (metrics.brier_score_loss, metrics.log_loss)),
        *(each(y, flagged) for each in (metrics.f1_score, metrics.accuracy_score, metrics.matthews_corrcoef)),
        *(tp / (tp + fn), tn / (tn + fp), tp / (tp + fp), tn / (tn + fn)),
        LogisticRegression(C=np.inf).fit(np.log(p / (1 - p))[:, None], y).coef_[0, 0],
    ]


def scikit_learn_loop(measures, event, risk, threshold, resamples):
    rng = np.random.default_rng(0)
    found = []
    for _ in range(resamples):
        rows = rng.integers(event.size, size=event.size)
        found.append(measures(event[rows], risk[rows], threshold))
    return np.percentile(found, [2.5, 97.5], axis=0)


def seconds(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def main():
    print("rows     evaluate  loop (scaled)  ratio  the loop's measures")
    for rows, resamples in LOOP_RESAMPLES.items():
        simulated = simulate(rows)
        table = simulated.table.select(OUTCOME, risk=simulated.true_risk)
        threshold = evaluate(table, outcome=OUTCOME, risk="risk", resamples=10).as_json()["risk"]["threshold"]
        given = (table[OUTCOME] == "yes").to_numpy().astype(int), simulated.true_risk, threshold
        scikit_learn_loop(twelve_measures, *given, 1)
        ours = statistics.median(seconds(evaluate, table, outcome=OUTCOME, risk="risk") for _ in range(3))
        for measures in (twelve_measures, two_measures):
            theirs = seconds(scikit_learn_loop, measures, *given, resamples) * RESAMPLES / resamples
            print(f"{rows:<8,} {ours:6.3f} s  {theirs:11.1f} s  {theirs / ours:4.0f}x  {measures.__name__}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
