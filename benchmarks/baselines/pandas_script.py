"""pandas and a fitted PyOD IForest, writing verdicts as JSON Lines. Arguments: the model and a CSV file."""

import sys

import joblib
import numpy as np
import pandas as pd

from oddflow.data.kdd import NAMES, NUMERIC_NAMES

if __name__ == "__main__":
    scaler, forest = joblib.load(sys.argv[1])
    calibration, names = np.sort(forest.decision_scores_), np.array(NUMERIC_NAMES)
    for frame in pd.read_csv(sys.argv[2], names=NAMES, usecols=range(len(NAMES)), chunksize=100_000):
        numbers = frame[names].to_numpy(float)
        standard = scaler.transform(numbers)
        scores = forest.decision_function(standard)
        p_values = (1 + len(calibration) - np.searchsorted(calibration, scores)) / (len(calibration) + 1)
        alerts, reasons = np.flatnonzero(p_values <= 0.02), np.full(len(frame), None)
        top = np.argsort(-np.abs(standard[alerts]), axis=1)[:, :3]
        columns = names[top].tolist(), numbers[alerts[:, None], top].tolist(), scaler.mean_[top].tolist()
        for row, *parts in zip(alerts, *columns, strict=True):
            reasons[row] = [{"feature": a, "value": b, "expected": c} for a, b, c in zip(*parts, strict=True)]
        verdicts = {"id": None, "anomaly": p_values <= 0.02, "score": scores, "p_value": p_values}
        rest = {
            "detector": "iforest",
            "model": "baseline",
            "family": None,
            "incident": None,
            "reasons": reasons,
        }
        sys.stdout.write(pd.DataFrame(verdicts | rest).to_json(orient="records", lines=True))
