# Each test finds its episodes in the traces by their prompt. The policy covers every episode.
configVersion: 1
suite: @suite@
model: trace
policy: @policy@
# A sample. Replace it with your agent's traces, and the test with one for a prompt in them.
traces: [@trace@]

tests:
  - id: hello
    input: Say hello, and tell me what my notes say.
    expected:
      type: must_contain
      must_contain: [Hello, Friday]
    assertions:
      - type: trace_must_call_tool
        tool: read_file
