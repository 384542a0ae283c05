"""The contracts that every other package builds on."""
