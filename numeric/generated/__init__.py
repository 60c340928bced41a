"""Generated from the built-in models.

Do not edit. To update: replicakit regenerate
Printed by sympy 1.14.0.
"""

INDEX = {
    # committee, K = 2, gaussian weights
    '1954148ec46913df': {'channel': 'channel_committee_2', 'evolution': 'state_evolution', 'prior': 'prior_gaussian_2'},
    # committee, K = 2, binary weights
    '6c8da8c37137a979': {'channel': 'channel_committee_2', 'evolution': 'state_evolution', 'prior': 'prior_binary_2'},
    # committee, K = inf, gaussian weights, alpha of order K
    'd23fe0e59fce1552': {'channel': 'channel_unit_1', 'evolution': 'state_evolution', 'limit': 'limit_large', 'prior': 'prior_gaussian_1'},
    # committee, K = inf, gaussian weights, alpha of order 1
    'e2c6e87812bca2fa': {'channel': 'channel_unit_1', 'evolution': 'state_evolution', 'limit': 'limit_small', 'prior': 'prior_gaussian_1'},
}
