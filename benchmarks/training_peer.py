"""MiniRocket with aeon's defaults, run by benchmarks/training.py in aeon's own environment."""

import json
import sys
import time

import numpy as np
from aeon.classification.convolution_based import MiniRocketClassifier

data = dict(np.load(sys.argv[1]))
started = time.process_time()
model = MiniRocketClassifier(random_state=0).fit(data["train"], data["train_labels"])
train_s = time.process_time() - started
labels = model.predict(data["test"])  # also compiles whatever is left
times_s = []
for _ in range(3):
    started = time.process_time()
    model.predict(data["test"])
    times_s.append(time.process_time() - started)
print(json.dumps([float(np.mean(labels == data["test_labels"])), train_s, min(times_s)]))
