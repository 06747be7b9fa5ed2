"""Bytes to text."""

from fastbtl.errors import DataError
from fastbtl.wording import option


def decoded(content: bytes, encoding: str | None, lines_left_out: int = 0) -> str:
    """With Unix line ends and no byte-order marks."""
    remedy = f"pass {option('encoding')}, such as cp1252 or utf-16"
    try:
        text = content.decode(encoding or "utf-8")
    except LookupError:
        raise DataError(f"unknown encoding {encoding!r}; {remedy}") from None
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1 + lines_left_out
        raise DataError(f"line {line}: the text is not {encoding or 'UTF-8'}; {remedy}") from None
    if "\0" in text:
        raise DataError(f"this is not {encoding or 'UTF-8'} text, as it holds zero bytes; {remedy}")
    text = text.replace("\N{BYTE ORDER MARK}", "")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def as_utf8(content: bytes, encoding: str | None, lines_left_out: int = 0) -> bytes:
    """The same, encoded again. Clean text is not copied."""
    if encoding is None and content.isascii() and b"\r" not in content and b"\0" not in content:
        return content
    return decoded(content, encoding, lines_left_out).encode(errors="replace")
