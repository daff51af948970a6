"""Measurements: their container, their journal, and tables in and out."""
