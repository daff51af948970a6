"""The poses worth measuring next, for an arm that someone else moves."""
