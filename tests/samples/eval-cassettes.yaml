suite: orders
model: trace
tests:
  - id: order
    input: Where is order 7?
    expected:
      - {type: must_contain, must_contain: shipped}
      - {type: semantic_similarity_to, semantic_similarity_to: On its way, min_score: 0.5}
      - {type: rubric, rubric: Is polite}
