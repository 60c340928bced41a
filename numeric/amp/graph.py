"""The samples' side of an iteration: from the weights' marginals to the fields on the weights."""

import itertools
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from replicakit.numeric.amp.channel import Channel
from replicakit.numeric.amp.passes import averaged_pass, per_sample_pass
from replicakit.numeric.amp.priors import eigenvalues, exchangeable
from replicakit.numeric.binding import bind
from replicakit.numeric.protocols import Array

_MOST_CHUNKS, _LEAST_WORK = 32, 2_000_000  # set by the size alone, so any threads sum alike


class Messages(NamedTuple):
    B: Array  # (n, K)
    A: Array  # (1 or n, K, K)
    g: Array  # (m, K)


def chunks(m: int, n: int) -> list[slice]:
    count = min(m, _MOST_CHUNKS, 2 * (1 + m * n // _LEAST_WORK))
    return [slice(*ends) for ends in itertools.pairwise(i * m // count for i in range(count + 1))]


@dataclass(frozen=True, eq=False)
class Graph:
    X: Array  # (m, n), contiguous, in float32 or float64
    labels: Array  # as the channel encodes them
    channel: Channel
    per_sample: bool
    power: float  # the mean of X^2
    pool: Executor

    def send(self, W: Array, C: Array, before: Array) -> tuple[Messages, Array]:
        """The new messages, and each sample's mean field omega. `before` is the last g."""
        (m, n), K, dtype = self.X.shape, W.shape[1], self.X.dtype
        rows, columns = np.triu_indices(K)
        units = np.zeros((K + K % 2, n), dtype)
        units[:K] = W.T / n**0.5
        V = spread = self.power * C.mean(axis=0)
        if self.per_sample:
            entries = np.broadcast_to(C[:, rows, columns].T / n, (len(rows), n))
            spread = np.ascontiguousarray(entries, dtype)
        loop = bind(
            per_sample_pass if self.per_sample else averaged_pass, type(self.channel).kernel
        )
        omega, g, data = np.empty((m, K)), np.empty((m, K)), self.channel.data(V)

        def run(part: slice) -> tuple[Array, Array]:
            B, A = np.zeros_like(units), np.zeros_like(spread)
            by_sample = (each[part] for each in (self.X, self.labels, before, omega, g))
            loop(*by_sample, units, spread, data, B, A)
            return B, A

        B, total = np.zeros((K, n)), np.zeros(spread.shape)
        for own_B, own_A in self.pool.map(run, chunks(m, n)):
            B += own_B[:K]
            total += own_A
        if self.per_sample:
            A = np.empty((n, K, K))
            A[:, rows, columns] = A[:, columns, rows] = total.T / n
            reaction = np.einsum("nij,nj->ni", A, W)
        else:
            total = exchangeable(*eigenvalues(total), K) if self.channel.exchangeable else total
            A = self.power * total[None] / n
            reaction = W @ A[0]
        return Messages(B.T / n**0.5 + reaction, A, g), omega
