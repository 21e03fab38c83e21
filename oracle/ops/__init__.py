"""The cases of single ops, one module for each family."""
