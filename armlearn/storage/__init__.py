"""The run folder, its frames and its exports."""
