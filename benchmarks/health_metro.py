"""Limits from a metro compressor's healthy period, scored on labelled rows beside a one-class SVM.

Usage: python benchmarks/health_metro.py FOLDER, with healthy.csv, mixed.csv and mixed_labels.csv.
"""

import csv
import sys
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM

from railwatch.connectors.readings_table import read_readings
from railwatch.processors.health.assessors import Assessors
from railwatch.processors.health.limits import propose_profile
from railwatch.processors.health.windows import ReadingWindows
from railwatch.schemas.health_settings import HealthSettings
from railwatch.schemas.stream import NS_PER_S


def evaluate(folder):
    """For each method: AUC, and the shares of anomalous and of healthy rows that it flags."""
    healthy, mixed = read_readings(folder / "healthy.csv"), read_readings(folder / "mixed.csv")
    with (folder / "mixed_labels.csv").open() as file:
        labels = {row["vehicle"]: row["anomalous"] == "1" for row in csv.DictReader(file)}
    anomalous = np.array([labels[vehicle] for vehicle in mixed.vehicles])

    profile = propose_profile(healthy, 60 * NS_PER_S, "metro").profile
    windows = ReadingWindows(Assessors(HealthSettings(), {None: profile}))
    assessments = windows.feed(mixed).assessments + windows.finish().assessments
    by_vehicle = {assessment.vehicle: assessment.score for assessment in assessments}
    scores = np.array([by_vehicle[vehicle] for vehicle in mixed.vehicles])

    svm = make_pipeline(StandardScaler(), OneClassSVM(nu=0.01)).fit(healthy.values)
    decisions = svm.decision_function(mixed.values)
    return {
        name: (roc_auc_score(anomalous, -rank), alarm[anomalous].mean(), alarm[~anomalous].mean())
        for name, rank, alarm in (
            ("railwatch", scores, scores < 62.5),
            ("one-class SVM", decisions, decisions < 0),
        )
    }


if __name__ == "__main__":
    for method, (auc, found, false) in evaluate(Path(sys.argv[1])).items():
        print(f"{method:14} AUC {auc:.4f}, anomalies flagged {found:.1%}, healthy {false:.1%}")
