"""OpenTelemetry: receiving spans, and reading what they say a target did."""
