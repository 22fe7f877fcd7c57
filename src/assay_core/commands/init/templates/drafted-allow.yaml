# Every other tool is refused.
tools:
@allow@