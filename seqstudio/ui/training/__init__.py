"""Training in the window: the Train page, the queue and the dock."""
