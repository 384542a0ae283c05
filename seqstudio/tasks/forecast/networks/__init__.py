"""TRANSITIONAL: to be deleted once training/sharing.py asks the task for `data_in`."""
