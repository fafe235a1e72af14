"""AiEvalGate's files, read as ordinary cases and checks."""
