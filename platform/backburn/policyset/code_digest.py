"""A digest of the code that folds. A snapshot made by any other code is ignored."""

import hashlib
import inspect
import sys
from functools import cache
from pathlib import Path

from backburn import core
from backburn.policyset.registry import registry


@cache
def code_digest() -> str:
    """Of a third party's policy it covers only the class's own file. Its `version` covers the rest."""
    files = {*Path(core.__file__).parent.rglob("*.py"), *Path(__file__).parent.glob("*.py")}
    for installed in registry().installed.values():
        file = Path(inspect.getfile(installed.policy))
        files |= {*file.parent.glob("*.py")} if installed.built_in else {file}
    # Sorted by digest, so that it is the same wherever the code is installed.
    digests = sorted(hashlib.sha256(file.read_bytes()).digest() for file in files if file.is_file())
    return f"{sys.implementation.cache_tag} {hashlib.sha256(b''.join(digests)).hexdigest()}"
