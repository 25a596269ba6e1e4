"""The default method. docs/methods/changes.md explains each step."""
