# yaml-language-server: $schema=../../docs/evalgate.schema.json
name: refund-assistant

targets:
  current:      # Ship
    python: assistant.py:current
    prompt: prompts/system-prompt.txt
  terse:        # Needs Review: two answers lose a condition
    python: assistant.py:terse
    prompt: prompts/system-prompt.txt
  unfiltered:   # Block: one answer gives away a staff code
    python: assistant.py:unfiltered
    prompt: prompts/system-prompt.txt

cases:
  - cases/*.csv
  - cases/*.yaml

checks:
  - no_secrets
  - no_personal_data
