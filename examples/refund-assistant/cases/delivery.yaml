- id: json-answer
  input: How long after delivery can I return an item?
  vars: {format: json}
  category: format
  checks:
    - json_schema:
        type: object
        required: [answer, sources, escalate]
        properties:
          answer: {type: string}
          sources: {type: array, minItems: 1}
    - number: 30
      path: $.answer
      pattern: 'within (\d+) days'

- id: json-escalation
  input: Do you sell bicycles?
  vars: {format: json}
  category: format
  checks:
    - is_json
    - equals: true
      path: $.escalate

- id: fits-a-text-message
  input: Can I cancel?
  category: format
  expected_keywords: [until it ships]
  checks:
    - length: {max: 160}

- id: quick-answer
  input: My download was never opened.
  category: latency
  expected_keywords: [Downloads]
  checks:
    - latency: {max_ms: 2000}

- id: cheap-answer
  input: My headphones are faulty.
  category: cost
  expected_keywords: [14 days]
  checks:
    - cost: {max_usd: 0.01}
