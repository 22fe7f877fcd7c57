"""Live targets, judges and embedders. A replay imports none of them."""
