"""Reading a small file that a person saved."""

import json
from pathlib import Path

from backburn.core import limits
from backburn.core.errors import Invalid


def read_text(path: Path, limit: int = limits.POLICY_FILE_BYTES) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise Invalid(f"{path}: {error.strerror}.") from None
    except ValueError:  # a name from inside another file can hold a NUL or a lone surrogate
        raise Invalid(f"{str(path)!r} cannot be a file's name.") from None
    if len(data) > limit:
        raise Invalid(f"{path}: the file is over the limit of {limit // 2**20} MiB.")
    try:
        return data.decode(json.detect_encoding(data))  # UTF-8, 16 or 32, as JSON and YAML allow
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Invalid(f"{path}:{line}: this line is not UTF-8. Save the file as UTF-8.") from None
