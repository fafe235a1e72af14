"""Scoring, policy and statistics: pure functions, with no I/O."""
