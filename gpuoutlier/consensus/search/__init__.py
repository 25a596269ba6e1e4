"""Finds the best hypothesis in a sample of each problem's rows."""
