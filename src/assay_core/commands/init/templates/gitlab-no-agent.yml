    # The gate sees only the committed traces. To run the agent's code, install it, and give `assay ci`
    # @flags@
    # - @install@
