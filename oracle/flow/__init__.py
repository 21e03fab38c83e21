"""The cases of functions, control flow and state."""
