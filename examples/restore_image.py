"""A corrupted image among random patterns is restored for q < 2, and lost for q > 2."""

import numpy as np
from matplotlib.figure import Figure

from replicakit import rbm

SIDE, PATTERNS = 40, 320

x, y = np.meshgrid(*[np.linspace(-1, 1, SIDE)] * 2)
eyes = np.hypot(abs(x) - 0.33, y + 0.27) < 0.17
smile = (abs(np.hypot(x, y) - 0.52) < 0.09) & (y > 0.15)
image = ((np.hypot(x, y) < 0.9) & ~eyes & ~smile).ravel()
patterns = np.vstack([image, np.random.default_rng(0).random((PATTERNS - 1, SIDE**2)) < 0.5])

start = rbm.Machine(2, patterns=patterns).corrupted(0, 0.25)
panels = {"stored": image, "a quarter flipped": start}
for q in (1.5, 3):
    machine = rbm.Machine(rbm.prior(q=q), patterns=patterns)
    end = machine.descend(start).state
    panels[f"q = {q}: overlap {machine.overlaps(end)[0]:.2f}"] = end

figure = Figure(figsize=(9, 2.6), layout="constrained")
for axes, (title, state) in zip(figure.subplots(1, 4), panels.items(), strict=True):
    axes.imshow(state.reshape(SIDE, SIDE), cmap="gray_r")
    axes.set(title=title, xticks=[], yticks=[])
figure.savefig("restored.png", dpi=100)
