"""Conversations as the model APIs write them, and the formats that hold them."""
