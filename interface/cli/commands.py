"""Each command checks its input, makes one call into the Python API and prints the result."""

from collections.abc import Callable

from cyclopts import App

import replicakit as rk
from replicakit.cli import machines
from replicakit.cli.checking import check, derive, regenerate, report, verify
from replicakit.cli.learning import amp, figure, fit, predict, sweep
from replicakit.cli.solving import curve, load, scan, solve, thresholds

app = App(
    name="replicakit",
    help="Derive, compute and cross-check replica formulas. Start with `replicakit verify`.",
    version=rk.__version__,
    suppress_keyboard_interrupt=False,
)
COMMANDS: tuple[Callable[..., int | None], ...] = (
    verify,
    thresholds,
    solve,
    curve,
    scan,
    load,
    amp,
    fit,
    predict,
    sweep,
    figure,
    derive,
    check,
    report,
    regenerate,
)
for place, command in enumerate(COMMANDS):
    app.command(command, sort_key=place)
app.command(machines.app)
