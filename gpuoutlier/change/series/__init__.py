"""Dates the lasting changes in a series of images."""
