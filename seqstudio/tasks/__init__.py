"""One package a task. Tasks do not import each other."""
