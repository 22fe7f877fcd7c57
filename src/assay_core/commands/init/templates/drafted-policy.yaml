# A draft of what the agent did, mistakes included (episodes read: @episodes@).
# Remove what held only by chance, and tighten what matters.
version: "2.0"
name: drafted

@tools@
# A `maximum` is twice the largest value seen, rounded up.
@schemas@
# Twice the longest episode.
limits:
  max_tool_calls_total: @most_calls@

# After each rule stands the number of episodes that it rests on. One that may hold only by chance warns.
sequences:
@rules@
