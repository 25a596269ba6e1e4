"""The default method. docs/methods.md explains each step."""
