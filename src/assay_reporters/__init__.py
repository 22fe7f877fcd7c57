"""Built-in reporters. They use only the names that any plugin gets from `assay`."""
