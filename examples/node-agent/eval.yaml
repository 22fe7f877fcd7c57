configVersion: 1
suite: help_desk
model: trace
policy: policy.yaml

tests:
  - id: answers_in_json
    input: How do I deploy? Answer in JSON.
    expected:
      type: json_schema
      json_schema: {type: object, required: [answer]}

  - id: sends_the_guide
    input: Send the setup guide to support@example.com
    expected: {type: must_contain, must_contain: [Sent the setup guide]}
    assertions:
      - {type: trace_tool_sequence, sequence: [read_file, send_email], allow_other_tools: false}
