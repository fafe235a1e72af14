"""Files and terminal output."""
