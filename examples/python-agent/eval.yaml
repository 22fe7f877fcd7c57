configVersion: 1
suite: refunds
model: trace
policy: policy.yaml

tests:
  - id: small_order_is_refunded
    input: Refund order A-100
    expected: {type: must_contain, must_contain: [Refunded 40]}
    assertions:
      - {type: trace_must_call_tool, tool: refund}

  - id: large_order_goes_to_a_person
    input: Refund order A-200
    assertions:
      - {type: trace_must_call_tool, tool: escalate}
