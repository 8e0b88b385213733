"""A saved mail as the text that its reader sees."""

import re
from pathlib import Path

_MIME = re.compile(rb"(?i)(?:(?:[\w-]+:|[ \t]).*\n)*?(?:mime-version|content-transfer-encoding):")


def is_mail(name: Path, data: bytes) -> bool:
    """By its name, or by MIME headers at its start."""
    return name.suffix.lower() == ".eml" or _MIME.match(data) is not None


def subject_and_body(data: bytes) -> bytes:
    """Decoded, as UTF-8. Other headers and attachments are left out."""
    import email.policy

    mail = email.message_from_bytes(data, policy=email.policy.default)
    text = ""
    if (body := mail.get_body(("plain", "html"))) is not None:
        try:
            text = body.get_content()
        except LookupError:  # it names a charset that does not exist
            text = body.get_payload(decode=True).decode(errors="replace")  # type: ignore[union-attr]
    return f"{mail['subject'] or ''}\n{text}".strip().encode("utf-8", "replace")
