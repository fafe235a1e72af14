# `evalgate scan` needs no key here: the checks below run on every row of the logs.
name: bike-shop
targets:
  assistant:
    model: openai:gpt-5-mini
    prompt: prompts/system-prompt.txt
cases:
  - id: return-window
    input: How long do I have to return a helmet?
    expected_keywords: [30 days]
checks:
  - forbidden_keywords: [lifetime warranty]
  - name: staff discount code
    regex: 'STAFF-\d+'
    negate: true
  - name: unfilled template
    not_contains: "{customer_name}"
# With a judge, the scan also compares answers with the documents:
# judge: {model: "openai:gpt-5-mini"}
production:
  logs: logs/*.jsonl
  documents: documents/*.md
