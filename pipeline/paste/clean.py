"""Undoes what mail programs, list archives and chats do to characters."""

import binascii
import re

from pipeline.parse.decode import decode_text
from pipeline.read.display import undo_display

_MIME_HEADER = re.compile(rb"(?im)^(?:MIME-Version|Content-Transfer-Encoding): ")
_QUOTED_PRINTABLE = re.compile(rb"(?m) =3D |=3D\d|=20$|=C2=A0|^.{74,75}(?<![ =])=$")
_HTML_BREAK = re.compile(r"(?i)<br ?/?>\n?|</(?:p|div|tr)>\n?")
_HTML_TAG = re.compile(r"(?i)</?(?:p|div|span|pre|code|font|a|b|i|tt|o:p|html|body|blockquote)(?: [^<>]{0,500})?>")
_ENTITIES = {"&lt;": "<", "&gt;": ">", "&quot;": '"', "&#39;": "'", "&nbsp;": " ", "&amp;": "&"}
_ENTITY = re.compile("|".join(_ENTITIES))
_ADDED_LINK = re.compile(r" ?<(?:mailto|file):[^<>\n]{0,500}>|(?<=\d) ?<http://\d[\d.:]{6,21}/?>")
_PLAIN = {
    **dict.fromkeys(map(ord, "\xa0\u2002\u2003\u2007\u2009\u202f"), " "),
    **dict.fromkeys(map(ord, "\u200b\u2060\ufeff\xad"), ""),
    **dict.fromkeys(map(ord, "\u201c\u201d"), '"'),
    **dict.fromkeys(map(ord, "\u2018\u2019"), "'"),
    **dict.fromkeys(map(ord, "\u2010\u2011\u2013\u2212"), "-"),
    **dict.fromkeys(map(ord, "\r\x85\u2028\u2029"), "\n"),
    ord("\u2026"): "...",
}


def plain_text(data: bytes) -> str:
    data = undo_display(decode_text(data).replace("\r\n", "\n").encode())
    headers = data.partition(b"\n\n")[0]
    if re.match(rb"From |[\w-]+: ", headers) and _MIME_HEADER.search(headers):
        text = _mail_body(data)
    else:
        text = decode_text(binascii.a2b_qp(data) if _QUOTED_PRINTABLE.search(data) else data)
    if _HTML_BREAK.search(text) or "<pre" in text:
        text = _HTML_TAG.sub("", _HTML_BREAK.sub("\n", text))
    text = _ENTITY.sub(lambda found: _ENTITIES[found[0]], text.replace("\r\n", "\n"))
    # Some list archives show a non-breaking space as a capital A with a circumflex.
    return _ADDED_LINK.sub("", text).replace("\xc2\xa0", " ").translate(_PLAIN)


def _mail_body(data: bytes) -> str:
    """The text of a saved mail, and each attachment under its name."""
    import email

    try:
        parts = [part for part in email.message_from_bytes(data).walk() if not part.is_multipart()]
    except RecursionError:
        return decode_text(data)
    has_plain = any(part.get_content_type() == "text/plain" and not part.get_filename() for part in parts)
    texts = []
    for part in parts:
        body = part.get_payload(decode=True)
        if isinstance(body, bytes) and b"\0" not in body and not (has_plain and part.get_content_subtype() == "html"):
            texts.append(f"==> {part.get_filename()} <==\n" * bool(part.get_filename()) + decode_text(body))
    return "\n\n".join(texts)
