"""Icons and starter models, shipped as `seqstudio.resources`."""
