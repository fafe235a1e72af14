targets:
  service:
    http:
      url: http://127.0.0.1:${SERVICE_PORT:-8104}/chat
      body: {text: "{{ input }}"}
      output: $.answer
      tool_calls: $.calls
      sources: $.sources
      spans: $.steps
cases:
  - input: Can I return ORD-20931?
    expected_keywords: [30 days]
    checks:
      - tools: {expected: [{name: order.lookup, arguments: {id: ORD-20931}}]}
      - citations
      - boundaries: {operations: {safety: [screen]}}
