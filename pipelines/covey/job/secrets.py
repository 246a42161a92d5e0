"""Passwords and tokens in URLs, which a job may not hold and a message may not show."""

import re

# A key may hold a slash or an @. A port is no password.
SECRET = re.compile(
    r"(://[^/:@\s]*:)(?!\d+(?:[/\s]|$))\S*(?=@)"
    r"|([?&](?:x-(?:amz|goog)-(?:signature|credential|security-token)|signature|sig|(?:access_)?token"
    r"|password|api_?key)=)[^&\s'\"]*",
    re.IGNORECASE,
)


def holds_secret(url: str) -> bool:
    return bool(SECRET.search(url))


def without_secrets(text: str) -> str:
    return SECRET.sub(lambda found: f"{found[1] or found[2]}***", text)
