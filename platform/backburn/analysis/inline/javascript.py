"""The globals and modules of Node.js, which Bun and Deno share."""

import re

from backburn.analysis.inline import acts, javascript_tree, reading, results
from backburn.analysis.inline.actions import Actions
from backburn.analysis.inline.language import Act, Call, Language, Result, each
from backburn.analysis.inline.names import TooComplex
from backburn.analysis.inline.values import (
    ANYTHING,
    FUNCTION,
    LIBRARY,
    Items,
    Number,
    Ref,
    Values,
    combined,
    texts,
)
from backburn.analysis.unknown import UNKNOWN

# With `-e`, each of these is also a global.
_MODULES = frozenset(
    "assert async_hooks buffer child_process cluster console constants crypto dgram diagnostics_channel dns "
    "domain events fs http http2 https inspector module net os path perf_hooks process punycode querystring "
    "readline repl stream string_decoder sys timers tls trace_events tty url util v8 vm wasi "
    "worker_threads zlib".split()
)
_POWERFUL_PACKAGES = frozenset(
    "axios got ky node-fetch cross-fetch undici superagent request needle ws socket.io-client ssh2 "
    "nodemailer execa shelljs zx cross-spawn node-pty "
    "simple-git fs-extra graceful-fs fs-jetpack rimraf del trash keytar bun tinyexec ofetch open "
    "octokit @octokit aws-sdk @aws-sdk @google-cloud @azure @slack @kubernetes dockerode stripe twilio "
    "openai @anthropic-ai".split()
)
_HARMLESS_GLOBALS = (
    "console|JSON|Math|Date|Array|String|Number|Boolean|BigInt|Symbol|RegExp|Promise|Intl|(?:Weak)?(?:Map|Set)"
    r"|\w*Error|\w+\d+Array|ArrayBuffer|DataView|Buffer|URL|URLSearchParams|Text(?:En|De)coder|Abort\w+"
    "|parseInt|parseFloat|isNaN|isFinite|NaN|Infinity|(?:en|de)codeURI(?:Component)?|atob|btoa|performance"
    "|document|structuredClone|(?:set|clear)(?:Timeout|Interval|Immediate)|queueMicrotask|Blob|Headers|Response"
)
_POWERFUL_GLOBALS = (
    "Object|require|import|fetch|eval|Function|Reflect|Proxy|global|globalThis|self|window|navigator|exports"
    "|WebAssembly|WebSocket|EventSource|XMLHttpRequest|Worker|Bun|Deno|arguments|__dirname|__filename"
)
_GLOBAL = re.compile(f"{_HARMLESS_GLOBALS}|{_POWERFUL_GLOBALS}")
_HARMLESS = re.compile(
    rf"(?:{_HARMLESS_GLOBALS}|function|assert|buffer|events|path|perf_hooks|querystring|readline|stream"
    r"|string_decoder|timers|url|zlib|os)(?:\..*)?|crypto(?:\.(?!setEngine).*)?"
    r"|Object(?:\.(?:keys|values|entries|fromEntries|assign|freeze|is|hasOwn|groupBy|getOwnPropertyNames))?"
    r"|util\.(?:inspect|format|isDeepStrictEqual|parseArgs|styleText|stripVTControlCharacters|Text\w+|types\.\w+)"
    r"|process\.(?!.*connect)(?:std(?:in|out|err)|versions?|platform|arch|pid|cwd|exit|exitCode|hrtime|uptime|memoryUsage"
    r"|nextTick|release|features|argv\.(?:length|slice|includes|indexOf))(?:\..*)?"
    r"|fs\.(?:exists|l?stat|access|realpath|readlink|close|constants\.\w+)|require\.resolve"
)
_REFLECTION = re.compile(
    r"constructor|prototype|__proto__|__(?:define|lookup)[GS]etter__|caller|mainModule"
    r"|prepareStackTrace|getBuiltinModule|_(?:handle|load|compile)"
)
_SENDS_NOTHING = {"method", "signal", "redirect", "cache"}
_PROCESS_OPTIONS = set("cwd encoding stdio timeout maxBuffer shell killSignal windowsHide".split())


def read(source: str, arguments: list[str]) -> Actions:
    try:
        root, declared = javascript_tree.parse(source)
    except (SyntaxError, TooComplex, RecursionError):
        return Actions(found={"unresolved"})
    return reading.read(root, _JAVASCRIPT, arguments, declared)


def _builtin(name: str) -> Ref | None:
    return Ref(name) if name in _MODULES or _GLOBAL.fullmatch(name) else None


def _module(name: str) -> Ref:
    bare = name.removeprefix("node:")
    root = bare.partition("/")[0]
    if root in _MODULES:
        return Ref(root)
    if re.match(r"[^:/]{2,}:|_|//", name) or UNKNOWN in name:  # such as `data:` or a URL
        return Ref(f"unbound.{name}")
    is_powerful = root in _POWERFUL_PACKAGES or "node_modules/" in name
    is_data = name.endswith("/package.json")
    return Ref(f"package.{name}" if is_powerful and not is_data else LIBRARY + name)


def _member(owner: Ref, name: str) -> Ref:
    if name in ("default", "promises") and owner.name in _MODULES:
        return owner
    if owner.name in ("fs", "child_process"):
        name = name.removesuffix("Sync")
    return Ref(f"{owner.name[:256]}.{name}")


def _options(call: Call, position: int) -> dict[str, Values]:
    """A callback or an encoding may stand in their place."""
    given = call.argument(position) or ()
    if all(each == FUNCTION or (isinstance(each, str) and UNKNOWN not in each) for each in given):
        return {}
    return call.options(position)


def _reads(actions: Actions, call: Call) -> None:
    acts.reads(actions, call)
    if _options(call, 1).keys() & {"flag", "flags", UNKNOWN}:  # `w+` empties it first
        acts.writes(actions, call)


def _removes(actions: Actions, call: Call) -> None:
    is_recursive = _options(call, 1).keys() & {"recursive", UNKNOWN}
    acts.like("rm -r" if is_recursive else "rm")(actions, call)


def _starts(actions: Actions, call: Call) -> None:
    program, listed = results.first(call), call.argument(1) or ()
    has_list = bool(listed) and all(isinstance(v, Items) and v.keys is None for v in listed)
    options = _options(call, 2 if has_list else 1)
    folders = options.get("cwd", ("",))
    if options.keys() - _PROCESS_OPTIONS or (has_list and "shell" in options):
        actions.doubt()
    if call.name == "child_process.exec" or "shell" in options:
        acts.start_script(actions, program, folders)
    elif has_list:
        lists = (each for each in listed if isinstance(each, Items))
        commands = (Items((program, *each.elements), is_exact=each.is_exact) for each in lists)
        acts.start_program(actions, tuple(commands), folders)
    else:
        acts.start_program(actions, program, folders)


def _fetches(actions: Actions, call: Call) -> None:
    options = _options(call, 1)
    sent = {name: values for name, values in options.items() if name not in _SENDS_NOTHING}
    for method in texts(options.get("method", ("GET",))):
        acts.request(actions, call.texts(0), method, sent)


def _connects(actions: Actions, call: Call) -> None:
    """A request leads to its socket and its agent, which can connect anywhere."""
    is_library = all(isinstance(owner, Ref) and owner.is_library for owner in call.given[0])
    if call.given[1:] and not is_library:
        actions.doubt()


def _appended(call: Call) -> Values:
    """Unlike `resolve`, `join` does not start again at a part that begins with a slash."""
    return combined(lambda *parts: "/".join(filter(None, parts)) or ".", *call.given)


def _listed(call: Call) -> Values:
    """With options, the names may be nested ones or objects."""
    return results.listing(call) if len(call.given) == 1 else ANYTHING


_FUNCTIONS: dict[str, Act] = {
    **each(_reads, "fs.readFile fs.createReadStream Deno.readTextFile Deno.readTextFileSync"),
    **each(acts.writes, "writeFile appendFile createWriteStream chmod truncate utimes", "fs."),
    **each(acts.writes, "Bun.write Deno.writeTextFile Deno.writeTextFileSync"),
    "fs.readdir": acts.lists,
    **each(acts.like("mkdir"), "fs.mkdir fs.mkdtemp"),
    "fs.unlink": acts.like("rm"),
    **each(_removes, "fs.rm fs.rmdir"),
    "fs.rename": acts.like("mv", 2),
    **each(acts.like("cp", 2), "fs.copyFile fs.cp"),
    **each(acts.like("ln", 2), "fs.symlink fs.link"),
    "process.on": acts.nothing,
    "process.chdir": acts.enters,
    **each(_starts, "exec execFile spawn", "child_process."),
    **each(_fetches, "fetch http.get https.get"),
}
_RESULTS: dict[str, Result] = {
    **results.TEXT_METHODS,
    "path.join": _appended,
    "path.resolve": results.joined,
    **each(results.as_text, "String path.normalize"),
    "path.dirname": results.of_path(results.parent_of),
    "path.basename": results.of_path(results.name_of),
    "process.on": results.always(Ref("process.on()")),
    "process.cwd": results.always("."),
    "os.homedir": results.always("~"),
    "os.tmpdir": results.always("/tmp"),
    "fs.mkdtemp": results.of_path(lambda start: f"{start}XXXXXX"),
    "fs.readdir": _listed,
    "Date.now": results.always(Number()),
    **each(results.same_elements, ".filter .sort .slice Object.keys"),
    "Object.entries": results.entries,
}
_JAVASCRIPT = Language(
    builtin=_builtin,
    module=_module,
    member=_member,
    harmless=_HARMLESS,
    functions=_FUNCTIONS,
    methods=each(_connects, "connect createConnection"),
    results=_RESULTS,
    constants={
        "__dirname": (".",),
        "path.sep": ("/",),
        "process.execPath": ("node",),
        "process.env.HOME": ("~",),
        "process.pid": (Number(),),
    },
    objects=frozenset(),
    importers=frozenset({"require", "import"}),
    environment="process.env",
    arguments="process.argv",
    reflection=_REFLECTION,
    indexes_members=True,
)
