# The agent may have tools that these episodes never called, so a new one only warns, unless it runs commands.
# To refuse every other tool, list yours under `tools.allow`.
enforcement: {unconstrained_tools: warn}
tools:
  deny: [
    @denied@
    ]
