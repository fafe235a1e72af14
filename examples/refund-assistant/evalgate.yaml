# yaml-language-server: $schema=../../docs/evalgate.schema.json
name: refund-assistant

x-monolith: &monolith
  prompt: prompts/system-prompt.txt
  traces: true
x-services: &services
  prompt: prompts/system-prompt.txt
  traces: {port: "${OTLP_PORT:-4318}", wait: 0.5}   # the services export every 0.1 s

targets:
  current: {<<: *monolith, python: "assistant.py:current"}
  terse: {<<: *monolith, python: "assistant.py:terse"}
  unfiltered: {<<: *monolith, python: "assistant.py:unfiltered"}
  eager: {<<: *monolith, python: "assistant.py:eager"}
  services: {<<: *services, http: "http://127.0.0.1:${REFUNDS_PORT:-8101}/chat"}
  shortcut: {<<: *services, http: "http://127.0.0.1:${REFUNDS_PORT:-8101}/shortcut"}

cases:
  - cases/*.csv
  - cases/*.yaml

checks:
  - no_secrets
  - no_personal_data
  - trace_correlation
  - tools:
      forbidden: [refund.issue]
      schemas:
        order.lookup: {type: object, required: [id], properties: {id: {pattern: '^ORD-\d{5}$'}}}
  - boundaries:   # the monolith's stages bear the names of the services
      services: [refunds, safety]
      operations: {refunds: [answer], safety: [safety.screen]}
