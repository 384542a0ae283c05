"""The formats of document by name: those that are translated, and those that are refused."""

import re

FORMAT_NAMES = {
    **dict.fromkeys((".txt", ".text"), "plain text"),
    ".docx": "Word",
    **dict.fromkeys((".md", ".markdown", ".mdx"), "Markdown"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "HTML"),
    ".srt": "SRT subtitles",
    ".vtt": "WebVTT subtitles",
    ".ass": "ASS subtitles",
    ".ssa": "SSA subtitles",
    ".po": "gettext catalogue",
    ".pot": "gettext template",
    ".pdf": "PDF",
}

_REFUSED = {
    "JSON": "json jsonl json5 arb ipynb",
    "XML": "xml xsl svg resx plist dita ttml dfxp",
    "XLIFF": "xlf xliff sdlxliff",
    "a translation memory": "tmx tbx",
    "YAML": "yaml yml",
    "a file of settings or strings": "toml ini cfg conf properties strings ftl",
    "rich text (RTF)": "rtf",
    "OpenDocument text": "odt ott fodt",
    "another word processor's format": "doc dot dotx docm pages wpd",
    "a presentation": "ppt pptx odp key",
    "a table": "csv xls xlsx xlsm ods numbers",
    "TeX": "tex latex ltx bib sty",
    "reStructuredText": "rst",
    "AsciiDoc": "adoc asciidoc",
    "an e-book": "epub mobi fb2",
    "an e-mail or a saved page": "eml msg mbox mht mhtml",
    "another format of subtitles": "sub sbv smi stl",
    "a compiled catalogue": "mo qm",
    "an archive": "zip gz tar 7z rar",
    "source code": "py js mjs jsx ts tsx vue c h cc cpp hpp java kt swift go rs rb php lua r sh "
    "bat ps1 sql css scss dart scala",
}
_REFUSED_NAMES = {f".{end}": name for name, ends in _REFUSED.items() for end in ends.split()}
# For files whose name says nothing, or may name a language, as .cs and .pl do.
_OPENINGS = {
    "JSON": r'\{\s*"[^"\n]*"\s*:|\[\s*(?:\{\s*)?"[^"\n]*"\s*[:,]',
    "XML": r"<\?xml ",
    "rich text (RTF)": r"\{\\rtf",
    "TeX": r"(?:%.*\n\s*)*\\documentclass\b",
    "source code": r"#!/|<\?php|(?:(?://|#).*\n\s*)*"
    r"(?:using|use|namespace|package) [\w.:]+(?:;|\s*\{)",
}


def refused_name(suffix: str) -> str:
    """The name of the structured format that a suffix stands for, if it is not translated."""
    return _REFUSED_NAMES.get(suffix.lower(), "")


def refused_content(text: str) -> str:
    """The name of the structured format that a text opens as, if it is not translated."""
    opening = text[:2000].lstrip()
    return next((name for name, pattern in _OPENINGS.items() if re.match(pattern, opening)), "")


def refusal(name: str, format_name: str) -> str:
    """Why a file is not translated, and what to do."""
    return (
        f"{name} is {format_name}, which translating would break. Save its text "
        "as Word (.docx), plain text, Markdown, HTML, SRT, VTT, ASS or PO."
    )
