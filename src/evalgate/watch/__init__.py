"""From production logs to findings, rules, tested fixes and pull requests."""
