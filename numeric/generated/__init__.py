"""Generated from the built-in models.

Do not edit. To update: replicakit regenerate
Printed by sympy 1.14.0.
"""

INDEX = {
    # committee, K = 2, gaussian weights
    'e45ba8f78b825dc8': {'channel': 'channel_committee_2', 'evolution': 'state_evolution', 'prior': 'prior_gaussian_2'},
    # committee, K = 2, binary weights
    '635e089ef22a2e47': {'channel': 'channel_committee_2', 'evolution': 'state_evolution', 'prior': 'prior_binary_2'},
    # committee, K = inf, gaussian weights, alpha of order K
    '91556934a50d6776': {'channel': 'channel_unit_1', 'evolution': 'state_evolution', 'limit': 'limit_large', 'prior': 'prior_gaussian_1'},
    # committee, K = inf, gaussian weights, alpha of order 1
    '668f80e8e7591ed7': {'channel': 'channel_unit_1', 'evolution': 'state_evolution', 'limit': 'limit_small', 'prior': 'prior_gaussian_1'},
}
