"""lifelines' Cox model, scikit-survival's forest and boosting, and hazardous, each at its library's defaults.

with_survival.py TABLE HORIZON FOLDS OUT: FOLDS lists the test rows (`row`, from 1) of each `repeat` and `fold`.
The first three know no competing event, so each is fitted to each cause, and the two hazards are combined.
It prints the processor seconds of fitting and predicting.
"""

import sys
import time

import numpy as np
import pandas as pd
from hazardous import SurvivalBoost
from lifelines import CoxPHFitter
from sksurv.ensemble import GradientBoostingSurvivalAnalysis, RandomSurvivalForest
from sksurv.util import Surv

table, horizon, folds = pd.read_csv(sys.argv[1]), float(sys.argv[2]), pd.read_csv(sys.argv[3])
when, status = table.pop("time").to_numpy(float), table.pop("status").to_numpy()
table = pd.get_dummies(table, drop_first=True).astype(float)
grid = np.unique(when[when <= horizon])


def on_grid(times, hazards):
    return np.pad(hazards, ((0, 0), (1, 0)))[:, np.searchsorted(times, grid, side="right")]


def cox(x, when, event, new):
    fitted = CoxPHFitter().fit(x.assign(time=when, event=event), "time", "event")
    hazards = fitted.predict_cumulative_hazard(new)
    return on_grid(hazards.index.to_numpy(), hazards.to_numpy().T)


def from_scikit_survival(kind):
    def cumulative_hazard(x, when, event, new):
        fitted = kind(random_state=0).fit(x, Surv.from_arrays(event, when))
        return on_grid(fitted.unique_times_, fitted.predict_cumulative_hazard_function(new, return_array=True))

    return cumulative_hazard


def by_cause(cumulative_hazard):
    def risk(x, when, status, new):
        hazards = [cumulative_hazard(x, when, status == cause, new) for cause in np.unique(status[status > 0])]
        steps, free = np.diff(hazards, axis=2, prepend=0), np.exp(-np.sum(hazards, axis=0))
        return (-np.diff(free, axis=1, prepend=1) * steps[0] / (steps.sum(axis=0) + 1e-300)).sum(axis=1)

    return risk


def survival_boost(x, when, status, new):
    fitted = SurvivalBoost(show_progressbar=False, random_state=0)
    fitted.fit(x, pd.DataFrame({"event": status, "duration": when}))
    return fitted.predict_cumulative_incidence(new, times=np.array([horizon]))[:, 1, 0]


PEERS = {
    "Cox": by_cause(cox),
    "forest": by_cause(from_scikit_survival(RandomSurvivalForest)),
    "boosting": by_cause(from_scikit_survival(GradientBoostingSurvivalAnalysis)),
    "hazardous": survival_boost,
}

start = time.process_time()
for _, fold in folds.groupby(["repeat", "fold"]):
    test = fold["row"].to_numpy() - 1
    train = np.setdiff1d(np.arange(len(table)), test)
    filled = table.fillna(table.iloc[train].median())
    for name, risk in PEERS.items():
        folds.loc[fold.index, name] = risk(filled.iloc[train], when[train], status[train], filled.iloc[test])
folds.to_csv(sys.argv[4], index=False)
print(time.process_time() - start)
