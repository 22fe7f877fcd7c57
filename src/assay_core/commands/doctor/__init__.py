"""`doctor`, `validate` and the schemas for editors."""
