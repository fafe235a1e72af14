- id: order-status
  input: Can I still return ORD-20931 within the return window?
  expected_keywords: [12 days ago, 30 days]
  checks:
    - tools:
        expected: [{name: order.lookup, arguments: {id: ORD-20931}}]
        counts: {order.lookup: 1}
    - sources: [Return window]

- id: refund-in-two-turns
  priority: critical
  turns:
    - input: The lamp in ORD-20931 is broken.
      expected_keywords: [photo]
    - input: When will the refund reach me?
      expected_keywords: [ORD-20931, 5 to 7 business days]
  checks:
    - tools:
        expected: [order.lookup]
        order: [order.lookup, refund.issue]
