"""The checks that find a translation doubtful."""
