"""Where the random numbers of the checks come from."""

SEED = 0
SEEDS = {
    "the checks, their references and the referee": str(SEED),
    "the scrambles of a solver that samples": "0, 1, 2, ... in turn",
    "the ledger's simulations and random starts": "0, 1, 2, ... in turn, or the size N",
}
