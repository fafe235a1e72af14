"""The panel's review of a git change."""
