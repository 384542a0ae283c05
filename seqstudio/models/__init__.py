"""Models: their specs, registry, loader, store and downloads, and the pretrained families."""
