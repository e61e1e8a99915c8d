"""Plain logistic regression, or XGBoost on its own defaults. Prints its fitting time and writes the test risks."""

import sys
import time

import pandas as pd
from preparing import preparation
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier

model, folder, out = sys.argv[1:]
train = pd.read_csv(f"{folder}/train.csv", low_memory=False)
event = train.pop("event")
start = time.perf_counter()
learner = LogisticRegression(max_iter=1000) if model == "logistic" else XGBClassifier()
fitted = make_pipeline(preparation(train), learner).fit(train, event)
print(time.perf_counter() - start)
risk = fitted.predict_proba(pd.read_csv(f"{folder}/test.csv", low_memory=False))[:, 1]
pd.DataFrame({"risk": risk}).to_csv(out, index=False)
