"""A frozen model, scored on measurements that it never saw."""
