"""EvalGate decides whether a prompt, model or agent change may be released."""
