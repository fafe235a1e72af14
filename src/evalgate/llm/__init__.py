"""Model providers, and what their calls cost."""
