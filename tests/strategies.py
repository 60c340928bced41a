"""Arguments that span all magnitudes."""

from hypothesis import strategies as st


def magnitudes(low, high):
    """From 10**low to 10**high, evenly over the decades."""
    return st.floats(low, high).map(lambda exponent: 10**exponent)


def signed(low, high):
    nonzero = st.tuples(st.sampled_from([1, -1]), magnitudes(low, high))
    return st.one_of(nonzero.map(lambda pair: pair[0] * pair[1]), st.just(0.0))


def pairs(strategy):
    return st.tuples(strategy, strategy)
