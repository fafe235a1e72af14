"""Suites in: reading, validating and selecting."""
