# The suite that the frozen samples beside it were written from. None of these files is ever regenerated.
suite: samples
settings:
  thresholding: {mode: relative, max_drop: 0.05}
policy:
  schemas:
    refund: {properties: {amount: {maximum: 500}}}
tests:
  - id: greets
    input: Hi
    expected:
      - {type: semantic_similarity_to, text: Hello there, min_score: 0.5}
      - {type: rubric, rubric: Is polite}
  - id: refunds
    input: Refund order 7
    expected: {type: must_contain, must_contain: refunded}
