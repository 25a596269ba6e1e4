"""Tables in delimited text."""
