"""Time-outs, retries and limits, written once for every outside call."""
