"""Telling captions from what cameras and programs put in the same fields."""

import re

# Photo managers copy these from EXIF into XMP and IPTC, so they are no caption anywhere.
_CAMERA = re.compile(
    r"""(?-i:[A-Z0-9 .,&-]*DIGITAL\ (STILL\ )?(CAMERA|IMAGE)[A-Z0-9 .-]*)
    | ((olympus|minolta|konica|sanyo|samsung|kodak)\ )*(digital\ (still\ )?camera|action\ cam)
    | (sony|minolta|epson)\ dsc(\ picture)? | samsung(\ (csc|camera\ pictures))?
    | exif_?jpeg\w* | dcim[\\/].* | <.*\ /\ .*>
    | <(digimax|samsung|kenox|vluu)\b.*> | lead\ technologies\ inc.* | created\ with\ (the\ )?gimp
    # A program's time stamp. A person's “Scanned 1993” has no seconds.
    | (converted|created|creation\ time|modified|generated|saved|scanned|written|date)(\ on)?:?\ +
      ([a-z]{3},?\ +){0,2}[\d:/.T\ -]*([a-z]{3}\ \d{4}\ )?
      \d\d:\d\d:\d\d[\d\ :+-]*([a-z]{1,4}\ ?)?\d*
    """,
    re.IGNORECASE | re.VERBOSE,
)
_EXIF = re.compile(
    r"""default | untitled | none | null | unknown | n/a | screenshot | camera | picture | image
    | (user\ ?)?comments? | (image\ ?)?description | my\ beautiful\ picture | jpeg | dcf\ ?[\d.]+
    # Huawei's and other phones' shooting modes.
    | (?-i:(dav|cof|sdr|hdr|hdrpl|rhdr|mde|nor|rbt|rpt|btf|bty|fbt|ptr|edf|ozedf|qrf|smart)(_\w+)?)
    | (img|dsc[nf]?|pict|p)[_-]?\d+\w* | \S+\.(jpe?g|png|tiff?|dng|heic) | \d+ | oplus_\d+
    | [0-9a-f]{32,} | gcm_tag | (?-i:(?=[A-Z-]*+\d)[A-Z][A-Z0-9-]{6,}) | (\w{1,3}:\ *-?\d+\ +){4}.*
    | (processed|created|made|edited|converted|shot)\ with\ (vsco|gimp|snapseed|moldiv|dxo).*
    | creator:\ gd-jpeg.* | acd\ systems\ digital\ imaging | applemark | file\ written\ by\ .*
    | maker:.*date:.* | \w+=\S.* | \{.*\} | <\?xml.* | <ome\b.* | aperio\ .*
    | ([^;:=]++[:=][^;]*+;){3}.*
    """,
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_BINARY = re.compile("[\x00-\x08\x0e-\x1f\ufffd]")


def is_filler(text: str) -> bool:
    """Whether a text is blank, or a camera's name for itself."""
    return not text.strip() or (len(text) < 100 and bool(_CAMERA.fullmatch(text.strip())))


def is_exif_filler(text: str) -> bool:
    """Whether an EXIF text is no caption: these also hold settings, file names and binary data."""
    is_text = any(map(str.isalnum, text)) and not _BINARY.search(text)
    return not is_text or is_filler(text) or bool(_EXIF.fullmatch(text))
