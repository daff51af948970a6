"""The main job: choose a pose, move, measure, write it down, learn, and again."""
