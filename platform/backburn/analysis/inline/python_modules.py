"""Python's modules and built-in names, and which of them are harmless."""

import builtins
import re
import sys

from backburn.analysis.inline.values import LIBRARY, Ref
from backburn.analysis.unknown import UNKNOWN

_HARMLESS_MODULES = frozenset(
    "__future__ abc array ast base64 binascii bisect calendar cmath collections colorsys contextvars copy "
    "csv dataclasses datetime decimal difflib dis enum errno fnmatch fractions functools graphlib hashlib "
    "heapq hmac html ipaddress itertools json keyword locale math numbers platform plistlib "
    "pprint queue quopri random re reprlib secrets stat statistics struct sysconfig textwrap "
    "threading time token tomllib typing unicodedata uuid weakref zlib zoneinfo".split()
)
HARMLESS = re.compile(
    rf"(?:{'|'.join(sorted(_HARMLESS_MODULES))})(?!.*\.(?:_[a-z]|get_type_hints|ForwardRef|singledispatch|main|test))(?:\..*)?"
    r"|function|class|builtins\.(?!(?:eval|exec|globals|locals|breakpoint|__import__|__builtins__|__loader__|__spec__)\b).*"
    r"|sys\.(?:std(?:in|out|err)|version|version_info|platform|executable|(?:base_)?prefix|path|exit|maxsize"
    r"|byteorder|implementation|flags"
    r"|float_info|exc_info|getsizeof|[gs]etrecursionlimit|get\w+encoding)(?:\..*)?"
    r"|os\.(?:path\.(?!expandvars|os|sys|genericpath)\w+|name|linesep|pathsep|[RWXF]_OK|PathLike|getcwd|get[pug]id"
    r"|cpu_count|uname|urandom|fspath|strerror|isatty|l?stat|access|readlink"
    r"|get_terminal_size|getloadavg|_exit)"
    r"|pathlib\.(?:Pure)?(?:Posix|Windows)?Path(?:\.(?:home|cwd))?|io\.(?:(?:String|Bytes)IO|TextIOWrapper|SEEK_\w+)"
    r"|subprocess\.(?:PIPE|STDOUT|DEVNULL|\w+Error|TimeoutExpired|list2cmdline)"
    r"|shutil\.(?:which|disk_usage|copyfileobj|get_terminal_size|ignore_patterns)|tempfile\.gettempdir"
    r"|tempfile\.\w+File\(\)(?:\.(?:write\w*|read\w*|seek|flush|close))?|glob\.escape"
    r"|(?:tarfile|zipfile)\.(?:[A-Z_]+|(?:Tar|Zip)Info|is_\w+file|\w+Error|BadZipFile)"
    r"|(?:tarfile\.open|zipfile\.ZipFile)\(\)\.(?:get\w+|\w*list|read|open"
    r"|extractfile|addfile|writestr|testzip|close|next)"
    r"|(?:gzip|bz2|lzma)\.(?:de)?compress|codecs\.(?:en|de)code"
    r"|operator\.(?!attrgetter|methodcaller|\w*setitem|i[a-z]+$)[a-z_]+"
    r"|shlex\.(?:split|quote|join)|mimetypes\.guess_\w+|traceback\.(?:print|format)_(?:exc|exception|tb|stack)"
    r"|warnings\.(?:filterwarnings|simplefilter|catch_warnings|warn)"
    r"|string\.(?:[a-z_]+|Template)|types\.(?:SimpleNamespace|MappingProxyType|NoneType)"
    r"|contextlib\.(?:\w*contextmanager|suppress|redirect_std\w+|closing|nullcontext|\w*ExitStack)"
    r"|inspect\.(?:signature|getsource\w*|getdoc|getfile|getfullargspec|is\w+|Parameter(?:\.\w+)?)"
    r"|importlib\.(?:metadata\.(?:version|requires|metadata|PackageNotFoundError)|reload)|site\.get\w+"
    r"|asyncio\.(?:run|sleep|gather|wait|wait_for|create_task|to_thread|Queue|Event|Lock|Semaphore|\w+Error)"
    r"|concurrent\.futures\.\w+|urllib\.(?:parse|error)\.\w+|socket\.gethostname|ssl\.OPENSSL_VERSION"
    r"|sys\.modules\.keys|gc\.collect|resource\.(?:getrusage|RUSAGE_\w+)|multiprocessing\.cpu_count"
    r"|tracemalloc\.(?:start|stop|get_traced_memory)|psutil\.(?:cpu_\w+|\w+_memory|disk_usage)"
    r"|(?:openai|anthropic)\.(?:types(?:\.\w+)*|\w+Error)"
    r"|(?:requests|httpx)\.(?:exceptions\.\w+|\w+(?:Error|Exception))|[\w.]+\.__(?:version|file|name|doc)__"
)
# They open only the files and addresses that they are given, as a package would.
_LIKE_LIBRARIES = frozenset(
    "argparse configparser email filecmp logging py_compile compileall sqlite3 unittest wave xml".split()
)
# Packages that exist to reach the network, run programs or load code, and modules that Python has dropped.
_POWERFUL_PACKAGES = frozenset(
    "requests httpx aiohttp urllib3 httplib2 httpcore curl_cffi pycurl websocket websockets grpc dns scapy "
    "paramiko fabric asyncssh boto3 botocore sh plumbum pexpect invoke delegator git pip cffi "
    "dill cloudpickle "
    "keyring pyperclip pyautogui IPython psutil pygit2 dulwich fsspec s3fs niquests httpie twine awscli "
    # These act on an account, with the credentials that they find.
    "github gitlab slack_sdk stripe twilio sendgrid kubernetes docker azure google.cloud google.auth "
    "googleapiclient openai anthropic browser_cookie3 "
    # These parts of a module do more than open what they are given.
    "logging.config logging.handlers xml.sax.expatreader xml.sax.parse "
    "telnetlib nntplib smtpd asyncore asynchat pipes imp cgi distutils "
    "annotationlib compression".split()
)
# Other modules hold these as attributes.
_HELD_MODULES = (
    "os|sys|subprocess|shutil|builtins|bltns|importlib|ctypes|socket|codecs|pickle|posix"
)
REFLECTION = re.compile(
    r"__(?!(?:name|qualname|version|file|doc|module|path|all|len|str|repr|eq|hash|enter|exit"
    r"|annotations|fields|members|slots|table|tablename|cause|context)__)\w+__"
    rf"|_*(?:{_HELD_MODULES})|system|popen|environb?|rmtree|urlopen|attrgetter|methodcaller"
    r"|(?:f|gi|cr|ag|tb)_(?:globals|locals|builtins|back|frame|code)|(?:enable_)?load_extension"
)
_ALIASES = {"posixpath": "os.path", "io.open": "builtins.open", "tarfile.TarFile": "tarfile.open"}


def builtin(name: str) -> Ref | None:
    is_builtin = hasattr(builtins, name) or name in (
        "__builtins__",
        "__file__",
        "exit",
        "quit",
        "help",
    )
    return Ref(f"builtins.{name}") if is_builtin else None


def module(name: str) -> Ref:
    root = name.partition(".")[0]
    is_own = (root in sys.stdlib_module_names or root[:1] == "_") and root not in _LIKE_LIBRARIES
    if UNKNOWN in name or is_own or _is_powerful(name):
        return Ref(_ALIASES.get(name, name))
    return Ref(LIBRARY + name)


def _is_powerful(name: str) -> bool:
    parts = name.split(".")
    return any(".".join(parts[:count]) in _POWERFUL_PACKAGES for count in (1, 2, 3))


def member(owner: Ref, name: str) -> Ref:
    bare, parts = name.lstrip("_"), owner.name.split(".")
    is_a_module = parts[0] in _HARMLESS_MODULES and bare in sys.stdlib_module_names
    if (is_a_module and bare != parts[-1]) or re.fullmatch(_HELD_MODULES, bare):
        return Ref(bare)
    full = f"{owner.name[:256]}.{name}"
    if owner.is_library and _is_powerful(full.removeprefix(LIBRARY)):
        return Ref(full.removeprefix(LIBRARY))
    return Ref(_ALIASES.get(full, full))
