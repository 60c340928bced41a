"""A wrong sign or factor in any output of any generated kernel makes a check fail."""

import functools
import importlib
import inspect
import pkgutil

import numba
import pytest

import replicakit as rk
from replicakit.build import module_names
from replicakit.numeric import binding, generated
from replicakit.proofs_checks.battery import battery
from replicakit.spec import BUILT_IN

FAULTS = {
    "sign": lambda x: -x if x else x - 1,  # an output that is always 0 can only be wrong by a term
    "factor": lambda x: 2 * x if x else x + 1,
}


def every_output():
    for info in pkgutil.iter_modules(generated.__path__):
        module = importlib.import_module(f"{generated.__name__}.{info.name}")
        for name, kernel in inspect.getmembers(module, inspect.isfunction):
            if kernel.__module__ == module.__name__:
                returned = inspect.getsource(kernel).rsplit("return ", 1)[1].splitlines()[0]
                labels = module.LABELS if "y" in inspect.signature(kernel).parameters else [None]
                for index, output in enumerate(returned.split(", ")):
                    for label in labels:
                        where = f"{info.name}.{name}.{output}" + (
                            "" if label is None else f"@{label}"
                        )
                        yield pytest.param(module, name, index, label, id=where)


@pytest.fixture(scope="module")
def jit_off():
    binding.bind.cache_clear()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(numba.config, "DISABLE_JIT", True)
        yield
    binding.bind.cache_clear()


def direct_checks(model):
    """All but the last, which solves for fixed points: Newton's method hides a wrong Jacobian."""
    return (run().passed for run in battery(model)[:-1])


def test_every_check_passes_on_the_compiled_kernels(model):
    assert [check for check in rk.check(model) if not check.passed] == []


def test_nothing_fails_without_a_fault(jit_off, model):
    assert all(direct_checks(model))


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(("module", "name", "index", "label"), list(every_output()))
def test_a_planted_fault_is_caught(jit_off, monkeypatch, module, name, index, label, fault):
    kernel = getattr(module, name)

    @functools.wraps(kernel)
    def faulty(*arguments):
        outputs = kernel(*arguments)
        if label is not None and arguments[0] != label:
            return outputs
        if not isinstance(outputs, tuple):
            return FAULTS[fault](outputs)
        return (*outputs[:index], FAULTS[fault](outputs[index]), *outputs[index + 1 :])

    monkeypatch.setattr(module, name, faulty)
    stem = module.__name__.rpartition(".")[2].removesuffix("_mp")
    model = next(each for each in BUILT_IN if stem in module_names(each).values())
    assert not all(direct_checks(model))
