"""Fine-tuning a translator without forgetting, and the Keras port of Mozilla's network."""
