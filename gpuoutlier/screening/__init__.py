"""Outliers in tables as people have them: skewed, tied and with gaps. It is built on the MCD."""
