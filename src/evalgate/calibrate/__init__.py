"""Measuring a check against labels."""
