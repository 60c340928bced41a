"""Draw the committee machine's three learning curves into the current folder."""

import math

import numpy as np

import replicakit as rk

for name, model, largest in (
    ("gaussian", rk.model("committee"), 5),
    ("binary", rk.model("committee", prior="binary"), 2.5),
    ("many_units", rk.model("committee", K=math.inf), 14),
):
    curve = rk.curve(model, np.linspace(0, largest, 101))
    rk.write_csv(curve, f"{name}.csv")
    rk.plot(curve, f"{name}.png")
    print(model, *curve.thresholds, sep="\n  ")
