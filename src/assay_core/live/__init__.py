"""What calls an agent or a model, and what keeps their answers: recordings and the store."""
