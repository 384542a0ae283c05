"""The captions, alt text and keywords that travel with a photo, inside it or beside it."""

from seqstudio.data.photo_metadata.reader import PhotoMetadata, read_metadata

__all__ = ["PhotoMetadata", "read_metadata"]
