"""Users' files: YAML and JSON documents, rows, the environment and Python code."""
