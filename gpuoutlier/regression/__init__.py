"""Batched least squares on polynomials, and the constants of trimmed estimates."""
