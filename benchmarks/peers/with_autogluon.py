"""AutoGluon's default preset, asked for log loss. Prints its fitting time and writes the test risks."""

import os
import sys
import tempfile
import time

import pandas as pd
from autogluon.tabular import TabularPredictor

folder, out = sys.argv[1:]
train = pd.read_csv(f"{folder}/train.csv", low_memory=False)
with tempfile.TemporaryDirectory() as models:
    start = time.perf_counter()
    predictor = TabularPredictor("event", eval_metric="log_loss", path=models, verbosity=0)
    predictor.fit(train, num_cpus=len(os.sched_getaffinity(0)))
    seconds = time.perf_counter() - start
    risk = predictor.predict_proba(pd.read_csv(f"{folder}/test.csv", low_memory=False))[1]
    print(*predictor.model_names(), seconds)
pd.DataFrame({"risk": risk}).to_csv(out, index=False)
