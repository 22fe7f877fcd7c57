"""`mutate`: would the gate notice if the agent misbehaved?"""
