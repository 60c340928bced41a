"""A user's own numbers and formulas, each proved, confirmed or refuted."""
