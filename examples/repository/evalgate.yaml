# yaml-language-server: $schema=../../docs/evalgate.schema.json
name: starter-kit

targets:
  local: {repository: starter}
  published: {repository: {source: "${STARTER_URL}", branch: main}}

cases:
  - id: layout
    checks:
      - tracked_files: [README.md, requirements.txt, greeter.py, "check_*.py"]

  - id: instructions
    checks:
      - file_text: README.md
        contains: [pip install -r requirements.txt, python greeter.py]
        not_contains: [TODO, sudo]

  - id: packages
    checks:
      - file_text: requirements.txt
        matches: ['^python-dotenv==\d']
        not_matches: ['^[\w-]+\s*$', 'git\+']   # nothing unpinned, and nothing from a fork

  - id: builds
    checks:
      - build: [python3, -B, -m, unittest, check_greeter]
        timeout: 60
