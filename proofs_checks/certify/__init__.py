"""Rigorous enclosures in the ball arithmetic of Arb."""
