"""Describe photos with VGG16 and an LSTM that attends to its map."""
