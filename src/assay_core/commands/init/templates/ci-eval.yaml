# Three kinds of check on a sample trace. It shows that the CI job works, with no API key.
configVersion: 1
suite: ci_smoke
model: trace
@policy_line@
traces: [@trace@]

tests:
  - id: ci_smoke_regex
    input: When is the release?
    expected:
      type: regex_match
      pattern: '\bfriday\b'
      flags: [i]

  - id: ci_smoke_schema
    input: Give the release day as JSON.
    expected:
      type: json_schema
      schema_file: @schema@

  # The sample's vectors are made up. `--embedder` computes real ones, and `--record` keeps them.
  - id: ci_smoke_semantic
    input: Summarise my notes.
    expected:
      type: semantic_similarity_to
      semantic_similarity_to: The release is on Friday.
      min_score: 0.8
