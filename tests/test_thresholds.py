"""Thresholds to 20 digits, against mpmath code that shares nothing with the solvers."""

import itertools
from decimal import Decimal

import mpmath as mp
import pytest

import replicakit as rk
from replicakit.proofs_checks.reference.many_units import ManyUnits
from replicakit.proofs_checks.reference.pointwise import channel_moments, prior_moments


def names(model):
    return [each.name for each in rk.thresholds(model)]


def test_names_come_in_order_of_load(gaussian, binary, large, small):
    assert names(gaussian) == ["specialization", "instability"]
    assert names(binary) == ["information", "specialization", "instability", "perfect"]
    assert names(large) == ["spinodal", "specialization"]
    assert names(small) == []


@pytest.mark.parametrize("ends", [(1e-12, 1e6), (1e-5, 1e3), (0, 1e5)])
def test_thresholds_do_not_depend_on_the_range_traced(model, ends):
    wide, usual = rk.curve(model, ends).thresholds, rk.thresholds(model)
    assert [each.name for each in wide] == names(model)
    assert all(
        abs(a.value - b.value) <= a.error + b.error for a, b in zip(wide, usual, strict=True)
    )


def assert_right(model, name, exact):
    (fast,), (precise,) = (rk.thresholds(model, only=name, digits=d) for d in (None, 20))
    assert abs(mp.mpf(str(fast.value)) - exact) <= fast.error < 1e-12
    assert abs(mp.mpf(str(precise.value)) - exact) <= precise.error <= 1e-19
    assert len(precise.value.as_tuple().digits) == 20


def secant(function, guess):
    """From 15 right digits, one step gives about 28."""
    a, b = mp.mpf(guess), mp.mpf(guess) * (1 + mp.mpf(1e-13))
    at_a, at_b = function(a), function(b)
    share = at_a / (at_a - at_b)
    assert abs(share) < 1e3, "the guess was poor"
    return a + share * (b - a), share


def test_large_k_thresholds(large):
    reference = ManyUnits("large")
    with mp.workdps(40):
        h = mp.mpf(10) ** -7
        V = mp.findroot(
            lambda V: reference.load(V + h) - reference.load(V - h), (0.17, 0.18), tol=1e-26
        )
        assert_right(large, "spinodal", reference.load(V))

        def gap(V):
            gain = reference.potential(V) - reference.potential(mp.mpf(1))
            return reference.load(V) * gain + (1 - V + mp.log(V)) / 2

        V = mp.findroot(gap, (0.06, 0.065), tol=1e-48)
        assert_right(large, "specialization", reference.load(V))


def half_line(step, end):
    return [(x, 2 * step * mp.npdf(x)) for x in mp.arange(step / 2, end, step)]


def curvatures(samples):
    """On the diagonal: the mean squared score along (1, 1), and squared Hessian along (1, -1)."""
    along, across = mp.mpf(0), mp.mpf(0)
    for weight, (log_z, g, H) in samples:
        along += weight * mp.exp(log_z) * 2 * g[0] ** 2
        across += weight * mp.exp(log_z) * (H[0, 0] - H[0, 1]) ** 2
    return along, across


@pytest.mark.parametrize("prior", ["gaussian", "binary"])
@pytest.mark.slow
def test_two_unit_specialization(prior):
    """The load is explicit in q_plus, from posterior moments that are integrated by mpmath."""
    model, loads = rk.model("committee", prior=prior), []

    def residual(q):
        nodes = itertools.product(half_line(mp.mpf(0.18), 8.6), (-1, 0, 1))
        score, channel = curvatures(
            (w, channel_moments(model.output, y, [x * mp.sqrt(q / 2)] * 2, [1 - q, 1]))
            for (x, w), y in nodes
        )

        def prior_side(alpha):
            r = alpha * score
            return curvatures(
                (w, prior_moments(model.prior, [x * mp.sqrt(r / 2)] * 2, [r, 0]))
                for x, w in half_line(mp.mpf(0.08), 13)
            )

        if prior == "gaussian":  # the posterior variance across (1, 1) is the prior's, 1
            loads.append(1 / channel)
            return q / (1 - q) - loads[-1] * score
        alpha, _ = secant(lambda alpha: prior_side(alpha)[0] - q, threshold)
        loads.append(alpha)
        return alpha * channel * prior_side(alpha)[1] - 1

    threshold = float(rk.thresholds(model, only="specialization")[0])
    guess = rk.solve(model, threshold - 1e-13, init="uninformed").q_a.value
    with mp.workdps(35):
        _, share = secant(residual, guess)
        assert_right(model, "specialization", loads[0] + share * (loads[1] - loads[0]))


def test_fewer_digits_are_rounded_not_padded(binary):
    (full,), (short,) = (rk.thresholds(binary, only="perfect", digits=d) for d in (None, 5))
    assert short.value == full.value.quantize(Decimal("0.0001"))
    assert abs(short.value - full.value) <= short.error <= 5e-5


def test_the_precision_is_restored(large):
    rk.thresholds(large, digits=30)
    assert mp.mp.dps == 15
