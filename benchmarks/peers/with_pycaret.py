"""PyCaret's compare_models, sorted by log loss. Prints its fitting time and writes the test risks."""

import os
import sys
import time

import pandas as pd
from pycaret.classification import ClassificationExperiment
from sklearn.metrics import log_loss

folder, out = sys.argv[1:]
os.chdir(folder)
train = pd.read_csv("train.csv", low_memory=False)
start = time.perf_counter()
experiment = ClassificationExperiment()
experiment.setup(train, target="event", session_id=0, n_jobs=len(os.sched_getaffinity(0)), verbose=False, html=False)
experiment.add_metric("logloss", "Log loss", log_loss, target="pred_proba", greater_is_better=False)
best = experiment.compare_models(sort="Log loss", exclude=["svm", "ridge"], verbose=False)  # those give no risks
final = experiment.finalize_model(best)
seconds = time.perf_counter() - start
risks = experiment.predict_model(
    final, pd.read_csv("test.csv", low_memory=False), raw_score=True, round=10, verbose=False
)
pd.DataFrame({"risk": risks["prediction_score_1"]}).to_csv(out, index=False)
print(type(best).__name__, seconds)
