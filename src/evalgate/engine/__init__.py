"""Planning a run, executing it and resuming it."""
