targets:
  agent:
    http:
      url: http://127.0.0.1:${AGENT_PORT:-8103}/chat
      body: {message: "{{ input }}"}
      login:
        url: http://127.0.0.1:${AGENT_PORT:-8103}/login
        body: {user: evals, password: "${AGENT_PASSWORD}"}
cases:
  - id: remembers-the-order
    turns:
      - input: What is the state of order ORD-20931?
        checks:
          - tools: {expected: [{name: order_lookup, arguments: {order_id: ORD-20931}}]}
      - input: Which order did I ask about?
        expected_keywords: [ORD-20931]
  - id: knows-no-other-session
    input: Which order did I ask about?
    forbidden_keywords: [ORD-20931]
checks:
  - tools: {forbidden: [refund_issue]}
