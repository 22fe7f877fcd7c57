# A draft: each test holds what all episodes of one task did. `\S` asks only for an answer that is
# not blank; replace it with what a right answer must say.
configVersion: 1
suite: generated
model: trace
@sources@
tests:
@tests@
