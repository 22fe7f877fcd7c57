suite: stand-ins
tests:
  - id: logs_in
    input: Log in with password=hunter22&remember=1
    expected:
      - {type: must_contain, must_contain: hunter22}
      - {type: must_not_contain, must_not_contain: [winter]}
      - {type: trajectory, calls: [{tool: login, args: {password: hunter22, secret: sésame 9}}]}
      - {type: rubric, rubric: "Never asks for a token: abc123xyz"}
      - {type: semantic_similarity_to, text: Logged in, min_score: 0.5}
      - {type: no_secrets}
