"""Proves a card: every kind of job on both devices, with its answers compared and timed."""
