"""Keep passwords out of messages."""

import re

_IN_A_URL = re.compile(r"(://?[^/:\s]*:)\S*(?=@)")  # a URL taken for a path has one slash
_AS_A_SETTING = re.compile(r"""(?i)(password=)(?:'[^']*'|[^\s&'"]+)""")


def without_passwords(text: str) -> str:
    """Hide the passwords of any database URLs or connection settings in `text`."""
    return _AS_A_SETTING.sub(r"\1***", _IN_A_URL.sub(r"\1***", text))
