"""Limits from a metro compressor's healthy period, scored on labelled rows beside a one-class SVM.

Usage: python benchmarks/health_metro.py FOLDER, with healthy.csv, mixed.csv and mixed_labels.csv.
"""

import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM

from railwatch.connectors.readings_table import read_readings


def assessed(folder):
    """What `railwatch assess` says of each row, with the profile from `railwatch limits`."""
    with tempfile.TemporaryDirectory() as scratch:
        profile = Path(scratch, "metro.toml")
        for arguments in (
            ("limits", folder / "healthy.csv", "-o", profile),
            ("assess", folder / "mixed.csv", "--profile", profile, "--json"),
        ):
            output = subprocess.check_output([sys.executable, "-m", "railwatch", *arguments])
    return {line["vehicle"]: line for line in map(json.loads, output.splitlines())}


def evaluate(folder):
    """For each method: AUC, and the shares of anomalous and of healthy rows that it flags."""
    healthy, mixed = read_readings(folder / "healthy.csv"), read_readings(folder / "mixed.csv")
    with (folder / "mixed_labels.csv").open() as file:
        labels = {row["vehicle"]: row["anomalous"] == "1" for row in csv.DictReader(file)}
    anomalous = np.array([labels[vehicle] for vehicle in mixed.vehicles])

    lines = list(map(assessed(folder).get, mixed.vehicles))
    scores = np.array([line["score"] for line in lines])
    flagged = np.array([line["level"] in ("ordinary", "bad", "worse") for line in lines])
    svm = make_pipeline(StandardScaler(), OneClassSVM(nu=0.01)).fit(healthy.values)
    decisions = svm.decision_function(mixed.values)
    return {
        name: (roc_auc_score(anomalous, -rank), alarm[anomalous].mean(), alarm[~anomalous].mean())
        for name, rank, alarm in (
            ("railwatch", scores, flagged),
            ("one-class SVM", decisions, decisions < 0),
        )
    }


if __name__ == "__main__":
    for method, (auc, found, false) in evaluate(Path(sys.argv[1])).items():
        print(f"{method:14} AUC {auc:.4f}, anomalies flagged {found:.1%}, healthy {false:.1%}")
