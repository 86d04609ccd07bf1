"""Undoes what mail programs, list archives and chats do to characters."""

import email
import html
import re
from email.message import Message

from pipeline.errors import UserError
from pipeline.parse.decode import decode_text
from pipeline.read.display import undo_display

# Markup is taken out tag by tag, because HTCondor's own XML and its <addresses> must stay.
_LINE_BREAK = re.compile(r"(?i)<br ?/?>\n?|</(?:p|div|tr)>\n?")
_MARKUP = re.compile(r"(?i)</?(?:p|div|span|pre|code|font|b|i|tt|o:p|html|body|blockquote|a(?! n=))(?: [^<>]{0,500})?>")
_ADDED_LINK = re.compile(r" ?<(?:mailto|file):[^<>\n]{0,500}>|(?<=\d) ?<http://\d[\d.:]{6,21}/?>")
# An editor marks where it cut a long line. A Windows path may end so too, but a new line then follows.
_EDITORS_BREAK = re.compile(r"(?m)(?<=[^\n]{70})\\\n(?![ \t>]|\d+[-/.:]\d|\d{3} \(|\w+ = |$)")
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
    text = decode_text(data)
    try:
        mail = email.message_from_bytes(text.encode())
    except RecursionError:
        raise UserError("the mail's parts are nested too deeply to be read") from None
    if "MIME-Version" in mail or "Content-Transfer-Encoding" in mail:
        text = _parts(mail)
    text = undo_display(text.replace("\r\n", "\n").encode()).decode()
    text = _EDITORS_BREAK.sub("", text) if "\\\n" in text else text
    if _LINE_BREAK.search(text) or "<pre" in text:
        text = _MARKUP.sub("", _LINE_BREAK.sub("\n", text))
    # Some list archives show a non-breaking space as a capital A with a circumflex.
    return _ADDED_LINK.sub("", html.unescape(text)).replace("\xc2\xa0", " ").translate(_PLAIN)


def _parts(mail: Message) -> str:
    """The text of a saved mail, and each attachment under its name."""
    parts = [part for part in mail.walk() if not part.is_multipart()]
    has_plain = any(part.get_content_type() == "text/plain" and not part.get_filename() for part in parts)
    texts = []
    for part in parts:
        body = part.get_payload(decode=True)
        if isinstance(body, bytes) and b"\0" not in body and not (has_plain and part.get_content_subtype() == "html"):
            texts.append(f"==> {part.get_filename()} <==\n" * bool(part.get_filename()) + decode_text(body))
    return "\n\n".join(texts)
