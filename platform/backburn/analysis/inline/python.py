"""Reading Python, with its own parser."""

import re

from backburn.analysis.inline import python_syntax, reading, results
from backburn.analysis.inline.actions import Actions
from backburn.analysis.inline.language import Language
from backburn.analysis.inline.python_functions import FUNCTIONS, METHODS
from backburn.analysis.inline.python_modules import HARMLESS, REFLECTION, builtin, member, module
from backburn.analysis.inline.python_results import RESULTS
from backburn.analysis.inline.values import ANYTHING

# Python decodes a program on its input as such a comment says.
_OTHER_ENCODING = re.compile(r"\A(?:.*\n)?[ \t\f]*#.*?coding[:=][ \t]*+(?!(?i:utf-?8)\s)")
# `"{0.a}".format(b)` reads attributes.
_FORMATS_A_MEMBER = re.compile(r"\{\w*+(?:\.\w++|\[\w++\]){0,8}?\.(?:__\w|_*(?:os|sys|environ)\b)")


def read(source: str, arguments: list[str]) -> Actions:
    try:
        root = python_syntax.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return Actions(found={"unresolved"})
    actions = reading.read(root, _PYTHON, arguments)
    # A dataclass makes code of the names in it.
    sets_annotations = re.search(r"(?<!\.)\b__annotations__\b", source) and "dataclass" in source
    if (
        sets_annotations
        or _OTHER_ENCODING.match(source)
        or any(map(_FORMATS_A_MEMBER.search, actions.texts))
    ):
        actions.doubt()
    return actions


_PYTHON = Language(
    builtin=builtin,
    module=module,
    member=member,
    harmless=HARMLESS,
    functions=FUNCTIONS,
    methods=METHODS,
    results=RESULTS,
    constants={
        "os.sep": ("/",),
        "os.devnull": ("/dev/null",),
        "sys.executable": ("python",),
        "builtins.__file__": ANYTHING,
        "tempfile.NamedTemporaryFile().name": (results.TEMPORARY,),
    },
    objects=frozenset(
        "tarfile.open zipfile.ZipFile tempfile.NamedTemporaryFile urllib.request.Request "
        "requests.Session httpx.Client httpx.AsyncClient".split()
    ),
    importers=frozenset({"builtins.__import__", "importlib.import_module"}),
    environment="os.environ",
    arguments="sys.argv",
    reflection=REFLECTION,
)
