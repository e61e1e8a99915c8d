"""AutoGluon's default preset, asked for log loss. Writes the test risks, and prints two times for its fitting."""

import os
import sys
import tempfile
import time

import pandas as pd
from autogluon.tabular import TabularPredictor

folder, out = sys.argv[1:]
train = pd.read_csv(f"{folder}/train.csv", low_memory=False)
with tempfile.TemporaryDirectory() as models:
    start, processor_start = time.perf_counter(), time.process_time()
    predictor = TabularPredictor("event", eval_metric="log_loss", path=models, verbosity=0)
    predictor.fit(train, num_cpus=len(os.sched_getaffinity(0)))
    seconds, processor_seconds = time.perf_counter() - start, time.process_time() - processor_start
    risk = predictor.predict_proba(pd.read_csv(f"{folder}/test.csv", low_memory=False))[1]
    print(processor_seconds)
    print(*predictor.model_names(), seconds)
pd.DataFrame({"risk": risk}).to_csv(out, index=False)
