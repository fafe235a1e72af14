"""Data types, errors and text handling. Imports nothing else from EvalGate."""
