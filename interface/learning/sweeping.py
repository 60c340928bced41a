"""A grid of models, loads and seeds, for state evolution and AMP alike."""

import itertools
import os
from collections.abc import Iterable
from numbers import Integral
from pathlib import Path
from typing import Any, Literal

from replicakit import inputs
from replicakit.api import Progress
from replicakit.build import build_system
from replicakit.errors import InputError
from replicakit.learning import memory
from replicakit.learning.cluster import run_jobs
from replicakit.learning.denoisers import denoisers
from replicakit.learning.instance import STARTS, StartName, require_instance
from replicakit.learning.jobs import NUMBERS
from replicakit.learning.running import (
    MAX_THREADS,
    Options,
    Variances,
    cores,
    require_choice,
    require_seed,
)
from replicakit.learning.store import Record, Store, key_of
from replicakit.learning.stored import model_to_json
from replicakit.results import Sweep
from replicakit.spec import Model

MAX_RUNS, _WORKER_BYTES = 100_000, 500e6
_RESULT = ("status", "branch", "iterations", *(f"{a}{b}" for a in NUMBERS for b in ("", "_error")))


def _listed(name: str, given: Any) -> list[Any]:
    if not isinstance(given, Iterable) or isinstance(given, str):
        raise InputError(f"expected a sequence of {name}, not {given!r}")
    if not 1 <= len(found := list(itertools.islice(given, MAX_RUNS + 1))) <= MAX_RUNS:
        raise InputError(f"a sweep takes from 1 to {MAX_RUNS} {name}")
    return found


def _row(model: Model, job: Record, result: Record) -> Record:
    about = {"model": str(model), "K": model.description["K"], "prior": model.prior.name}
    given = {key: job.get(key) for key in ("method", "alpha", "init", "n", "seed")}
    return (
        about
        | given
        | {key: result.get(key) for key in _RESULT}
        | {"note": result.get("note") or None}
    )


def sweep(
    models: Model | Iterable[Model],
    alphas: Iterable[float],
    *,
    method: Literal["se", "amp", "both"] | None = None,
    n: int | None = None,
    seeds: int | Iterable[int] = 1,
    init: StartName = "uninformed",
    variances: Variances = "averaged",
    dtype: Literal["float32", "float64"] = "float32",
    steps: int = 1000,
    tolerance: float = 1e-3,
    store: str | os.PathLike[str] | None = None,
    workers: int | None = 1,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Sweep:
    """State evolution at each model and load and, given `n`, AMP for each seed too.

    `seeds` is their number or a list. Each finished run is added to the file `store`, and one that
    is there is not run again. `workers=None` takes as many as cores and memory allow, and
    `scheduler` is the address of a Dask cluster. The rows do not depend on either.
    """
    grid = [
        *map(
            inputs.require_model,
            [models] if isinstance(models, Model) else _listed("models", models),
        )
    ]
    loads, method = inputs.require_loads(alphas), method or ("se" if n is None else "both")
    require_choice("the method", method, ("se", "amp", "both"))
    require_choice("the start", init, STARTS)
    counted = (
        range(inputs.require_count("seeds", seeds, MAX_RUNS))
        if isinstance(seeds, Integral)
        else seeds
    )
    chosen = [*map(require_seed, _listed("seeds", counted))] if method != "se" else []
    if len(grid) * len(loads) * (len(chosen) + (method != "amp")) > MAX_RUNS:
        raise InputError(f"a sweep takes at most {MAX_RUNS} runs")
    if workers is not None:
        inputs.require_count("workers", workers, MAX_THREADS)
    if chosen and n is None:
        raise InputError("AMP needs n, the number of inputs")
    runs, largest = [], _WORKER_BYTES
    for model in grid:
        settings, start = model_to_json(model), "informed" if init == "informed" else "uninformed"
        if chosen:
            Options(variances, steps, tolerance, 1).require_fit_for(model)
        for alpha in loads:
            job: Record = {"model": settings, "alpha": alpha}
            runs += [(model, job | {"method": "se", "init": start})] * (method != "amp")
            if chosen:
                _, size, needed = require_instance(model, n, alpha, dtype)
                largest = max(largest, needed + _WORKER_BYTES)
                job |= {"method": "amp", "init": init, "n": size, "variances": variances}
                job |= {"dtype": dtype, "steps": int(steps), "tolerance": float(tolerance)}
                runs += [(model, job | {"seed": seed}) for seed in chosen]

    kept = Store(None if store is None else Path(store))
    missing = {key: job for _, job in runs if (key := key_of(job)) not in kept.results}
    count = min(workers or max(1, min(cores(), int(memory.available() / largest))), len(missing))
    if missing and scheduler is None:
        memory.require_room(count * largest, f"{count} run(s) at once", "lower n or the workers")
    for model in grid if missing else ():  # an unsupported one is refused before any run
        (denoisers if chosen else build_system)(model)
    before = len(kept.results)

    def done(run: Record) -> None:
        kept.add(run)
        if progress:
            progress((len(kept.results) - before) / len(missing))

    run_jobs(list(missing.values()), count, scheduler, done)
    return Sweep(
        rows=tuple(_row(model, job, kept.results[key_of(job)]) for model, job in runs),
        new=len(missing),
    )
