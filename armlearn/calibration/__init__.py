"""From measurements to a checked model, its error figures and its files."""
