"""Running the real agent against recorded model replies. `deck.py` is the way in."""
