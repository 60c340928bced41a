"""The public surface, its rounding and its documentation."""

import doctest
import math
import re
import runpy
import shlex
import shutil
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from strategies import magnitudes, signed

import replicakit as rk
from replicakit import api, catalog, estimate, scanning, target
from replicakit.cli import main
from replicakit.learning import simulation

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_every_public_name_is_there():
    assert sorted(["rbm", *" ".join(rk._HOMES.values()).split()]) == sorted(rk.__all__)
    for package in (rk, rk.rbm):
        assert all(getattr(package, name).__name__.endswith(name) for name in package.__all__)


@given(value=signed(-20, 8), error=magnitudes(-30, 3))
def test_rounding_stays_inside_the_printed_error(value, error):
    short, printed = estimate.rounded(value, error)
    assert abs(short - Decimal(value)) + Decimal(error) <= Decimal(printed) * Decimal("1.0000001")
    assert printed <= 2.0001 * error
    assert 10.0 ** short.as_tuple().exponent > error / 10.0001  # no digit below the error's


@pytest.mark.parametrize(
    "call",
    [
        lambda m: rk.solve("committee", 1),
        lambda m: rk.solve(m, "1"),
        lambda m: rk.solve(m, math.nan),
        lambda m: rk.solve(m, 10**400),
        lambda m: rk.solve(m, 1, init=0.5),
        lambda m: rk.iterate(m, 1, tolerance=0),
        lambda m: rk.iterate(m, 1, steps=1.5),
        lambda m: rk.curve(m, []),
        lambda m: rk.curve(m, 2.0),
        lambda m: rk.curve(m, iter(lambda: 1.0, None)),
        lambda m: rk.thresholds(m, digits=2.5),
        lambda m: rk.derive(None),
        lambda m: rk.model("committee", K="2"),
    ],
)
def test_bad_arguments_raise_input_errors(gaussian, call):
    with pytest.raises(rk.InputError):
        call(gaussian)


def test_numpy_numbers_just_work():
    model = rk.model("committee", K=np.int64(2))
    ours = rk.solve(model, np.float32(2.5), init=np.array([0.1, 0.2]))
    assert ours.q[0, 0] == rk.solve(model, 2.5).q[0, 0]


def test_a_plot_marks_the_transitions_in_range(binary):
    top, _ = rk.plot(rk.curve(binary, np.linspace(0, 1.8, 10))).axes
    marks = [text.get_text().split("\n")[:-1] for text in top.texts]
    assert marks == [["information"], ["specialization", "instability"]]
    assert {line.get_linestyle() for line in top.lines} == {"-", "--", ":"}


@pytest.mark.parametrize("module", [api, catalog, estimate, scanning, simulation, target])
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed


def test_python_examples_in_the_docs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```pycon\n(.*?)```", "".join(p.read_text("utf-8") for p in PAGES), re.S)
    test = doctest.DocTestParser().get_doctest("\n".join(blocks), {}, "docs", None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)
    assert attempted and not failed


def documented_commands():
    text = "\n".join(page.read_text("utf-8") for page in PAGES)
    pattern = r"^replicakit (?:solve|curve|thresholds|scan|load|amp|derive|check|rbm) [^>#\n]*"
    return sorted({line.strip() for line in re.findall(pattern, text, re.M)})


@pytest.mark.parametrize("line", documented_commands())
def test_commands_in_the_docs(line, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    assert main(shlex.split(line)[1:]) == 0


def test_the_image_is_restored_by_heavy_tails_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = runpy.run_path(str(ROOT / "examples" / "restore_image.py"))
    _, _, heavy, light = (np.mean((x > 0) == example["image"]) for x in example["panels"].values())
    assert heavy == 1 and light < 0.7 and (tmp_path / "restored.png").exists()


def test_the_example_script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples" / "learning_curves.py"))
    assert len(list(tmp_path.glob("*.png"))) == len(list(tmp_path.glob("*.csv"))) == 3
