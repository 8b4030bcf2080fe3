"""What Python's functions do to files, other programs and the network."""

import re

from backburn.analysis.inline import acts, results
from backburn.analysis.inline.actions import Actions
from backburn.analysis.inline.language import Act, Call, each
from backburn.analysis.inline.python_modules import REFLECTION
from backburn.analysis.inline.python_results import temporary
from backburn.analysis.inline.values import ANYTHING, FUNCTION, Items, Number, Ref, texts
from backburn.analysis.unknown import UNKNOWN

_SENDS_NOTHING = set("url method timeout verify stream allow_redirects follow_redirects".split())
_PROCESS_OPTIONS = set(
    "args shell cwd check capture_output text universal_newlines "
    "encoding errors timeout stdout stderr input env".split()
)
# With no operand, which could name a program for it to hand its input to.
_OWN_SCRIPT = re.compile(
    r"(?!.*(?:\.\.|node_modules|site-packages))(?:(?:python3?|node|bash|sh) |(?=\S*/))"
    r"[\w.][\w./-]*\.(?:py|sh|[cm]?js)(?: --?\w[\w-]*+)*+"
)


def _names_a_member(actions: Actions, call: Call) -> None:
    """As `getattr` does. What `vars` returns has every member, but no module can be given to it."""
    if call.name == "builtins.vars":
        if not call.given or not all(
            each == UNKNOWN or _is_instance(each) for each in call.given[0]
        ):
            actions.doubt()
        return
    for name in call.texts(1):
        if not name.isidentifier() or REFLECTION.fullmatch(name) or name in METHODS:
            actions.doubt()
    if any(isinstance(each, Ref) and not each.is_library for each in results.first(call)):
        actions.doubt()


def _is_instance(value: object) -> bool:
    return isinstance(value, Ref) and value.name.endswith("()")


def _starts(actions: Actions, call: Call) -> None:
    command, folders = call.argument(0, "args") or ANYTHING, call.keywords.get("cwd", ("",))
    shell = call.keywords.get("shell", (Number("False"),))
    if len(call.given) > 1 or call.keywords.keys() - _PROCESS_OPTIONS:
        actions.doubt()
    count = len(actions.started)
    if shell != (Number("False"),) or re.search("system|popen|get(?:status)?output", call.name):
        acts.start_script(actions, command, folders)
    else:
        acts.start_program(actions, command, folders)
    for variables in call.keywords.get("env", ()):
        _sets_variables(actions, variables)
    if "input" in call.keywords:
        actions.inputs += texts(call.keywords["input"])
        if not all(_is_own_script(each.command) for each in actions.started[count:]):
            actions.doubt()  # it may run or send its input


def _sets_variables(actions: Actions, given: object) -> None:
    """A program's `env` must be the code's own, with any additions spelled out."""
    own = Ref("os.environ")
    if isinstance(given, Items) and given.is_exact and given.keys and given.keys[0] == (own,):
        for names, values in zip(given.keys[1:], given.elements[1:], strict=True):
            is_certain = len(names) == len(values) == 1
            name = texts(names)[0] if is_certain else UNKNOWN
            actions.variables_set.append((name, texts(values)[0]))
    elif given != own:
        actions.doubt()


def _is_own_script(command: list[str] | str) -> bool:
    text = " ".join(command)
    return isinstance(command, list) and len(text) < 1024 and bool(_OWN_SCRIPT.fullmatch(text))


def _requests(actions: Actions, call: Call) -> None:
    verb = call.name.rpartition(".")[2]
    position = int(verb == "request")
    if call.given[:1] == [(Ref("urllib.request.Request()"),)] and call.keywords.keys() <= {
        "timeout"
    }:
        urls = []  # it was judged where it was made
    else:
        urls = call.texts(position, "url")
    sent = {name: each for name, each in call.keywords.items() if name not in _SENDS_NOTHING}
    if len(call.given) > position + 1:
        sent["data" if verb in ("urlopen", "Request", "post", "put") else "params"] = call.given[-1]
    if len(call.given) > position + 2 or (sent and not urls):
        actions.doubt()
    default = "GET" if verb in ("urlopen", "Request") else verb
    for method in call.texts(0 if position else 9, "method", default=default):
        acts.request(actions, urls, method, sent)


def _makes_a_client(actions: Actions, call: Call) -> None:
    if call.given or call.keywords.keys() - _SENDS_NOTHING:
        actions.doubt()


def _times(actions: Actions, call: Call) -> None:
    """A text in place of a function would be run as code."""
    if call.given != [(FUNCTION,)] or call.keywords.keys() - {"number", "repeat"}:
        actions.doubt()


def _downloads(actions: Actions, call: Call) -> None:
    acts.request(actions, call.texts(0, "url"), "GET", {})
    actions.written += call.texts(1, "filename", default=results.TEMPORARY)
    if len(call.given) + len(call.keywords) > 2:
        actions.doubt()


def _opens_an_archive(actions: Actions, call: Call) -> None:
    # One that is held in memory is no file, and a file object was judged where it was opened.
    if call.given or "fileobj" not in call.keywords:
        acts.opens(actions, call)


def _extracts(actions: Actions, call: Call) -> None:
    for folder in call.texts(0, "path", default="."):
        actions.run("tar -x -C", folder)


def _makes_a_temporary(actions: Actions, call: Call) -> None:
    if "dir" in call.keywords:
        actions.written += texts(temporary(call))
    named = [*call.given, *(call.keywords.get(each, ("",)) for each in ("prefix", "suffix"))]
    if len(call.given) > 1 or any(re.search("[/\0]", "".join(texts(each))) for each in named):
        actions.doubt()


def _opens_a_path(actions: Actions, call: Call) -> None:
    """A package's own `open`, such as `Image.open`, takes a path where this takes a mode."""
    is_library = all(isinstance(each, Ref) and each.is_library for each in call.given[0])
    modes = call.texts(1, "mode", default="r")
    if is_library and not any(re.fullmatch(r"[rwaxbt+]+", mode) for mode in modes):
        actions.read += modes
    else:
        acts.opens(actions, call)


def _renames(actions: Actions, call: Call) -> None:
    """Texts, dates and tables have methods of these names too, with other arguments."""
    target = call.argument(1, "target")
    is_for_a_path = len(call.given) + len(call.keywords) == 2 and target is not None
    if target and is_for_a_path and not all(isinstance(each, Items) for each in target):
        acts.like("mv", 2)(actions, Call(call.name, [call.given[0], target], {}))


_VERBS = "get head post put patch delete options request"
_CLIENTS = ("requests", "httpx", "requests.Session()", "httpx.Client()", "httpx.AsyncClient()")
FUNCTIONS: dict[str, Act] = {
    **each(acts.opens, "builtins.open codecs.open gzip.open bz2.open lzma.open tokenize.open"),
    **each(_opens_an_archive, "tarfile.open zipfile.ZipFile"),
    **each(_extracts, "tarfile.open().extractall zipfile.ZipFile().extractall"),
    **each(acts.like("tar -c"), "tarfile.open().add zipfile.ZipFile().write"),
    **each(acts.lists, "os.listdir os.scandir os.walk glob.glob glob.iglob"),
    **each(acts.like("rm"), "os.remove os.unlink"),
    **each(acts.like("rmdir"), "os.rmdir os.removedirs"),
    **each(acts.like("mkdir"), "os.mkdir os.makedirs"),
    **each(acts.writes, "os.chmod os.utime os.truncate"),
    **each(acts.like("mv", 2), "os.rename os.replace shutil.move"),
    **each(acts.like("ln", 2), "os.link os.symlink"),
    **each(acts.like("cp", 2), "copy copy2 copyfile copytree", "shutil."),
    "shutil.rmtree": acts.like("rm -r"),
    "os.chdir": acts.enters,
    **each(
        _makes_a_temporary,
        "mkdtemp mkstemp TemporaryDirectory NamedTemporaryFile TemporaryFile",
        "tempfile.",
    ),
    **each(acts.reads_a_variable, "os.getenv os.environ.get os.environ.pop"),
    **each(acts.sets_a_variable, "os.putenv os.environ.setdefault"),
    **each(
        lambda actions, call: actions.variables_read.append(UNKNOWN),
        "items keys values",
        "os.environ.",
    ),
    **each(
        _starts, "run call check_call check_output Popen getoutput getstatusoutput", "subprocess."
    ),
    **each(_starts, "os.system os.popen"),
    **each(_requests, "urllib.request.urlopen urllib.request.Request"),
    **{
        name: act
        for client in _CLIENTS
        for name, act in each(_requests, _VERBS, f"{client}.").items()
    },
    **each(_makes_a_client, "requests.Session httpx.Client httpx.AsyncClient"),
    "urllib.request.urlretrieve": _downloads,
    **each(_names_a_member, "getattr setattr delattr vars", "builtins."),
    **each(_times, "timeit.timeit timeit.repeat"),
    **each(acts.nothing, "importlib.util.find_spec builtins.compile os.environ.copy"),
}
METHODS: dict[str, Act] = {
    **each(acts.reads, "read_text read_bytes"),
    **each(acts.writes, "write_text write_bytes touch chmod lchmod"),
    **each(acts.like("ln", 2), "symlink_to hardlink_to link_to"),
    **each(_renames, "rename replace move move_into copy copy_into"),
    "unlink": acts.like("rm"),
    "rmdir": acts.like("rmdir"),
    "mkdir": acts.like("mkdir"),
    "open": _opens_a_path,
}
