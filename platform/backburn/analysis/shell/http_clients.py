"""The options of `curl` and `wget`: which words are addresses, and whether anything is sent."""

import re

Option = tuple[str, str]
"""Its name, with its dashes, and its value."""

# An option that is missing here has its value taken for an address, which can only hold the call.
_VALUED_LETTERS = {"curl": "AbcCdDeEFHKmoPQrtTuUwxXyYz", "wget": "aABDeiIlnoOPQRtTUwX"}
_VALUED_NAMES = set(
    "--output --output-dir --output-document --directory-prefix --header --dump-header --data "
    "--data-binary --data-raw --data-urlencode --data-ascii --form --form-string --json --request "
    "--method --post-data --post-file --body-data --body-file --upload-file --url --url-query --user "
    "--user-agent --referer --cookie --cookie-jar --write-out --range --max-time --connect-timeout "
    "--timeout --tries --retry --retry-delay --retry-max-time --max-redirs --max-filesize "
    "--limit-rate --continue-at --cacert --proto --proto-redir --noproxy".split()
)
_SENDING_LETTERS = {"curl": ("-d", "-F", "-T", "-Q", "-K"), "wget": ()}
_SENDING_NAMES = (
    *"--data --form --json --upload-file --post-data --post-file --body-data --body-file".split(),
    *"--config --url-query --variable --expand- --quote --mail- --etag-compare".split(),
    "--load-cookies",
)
_HEADER_VALUES = ("-A", "-U", "-e", "-b", "-r", "--user-agent", "--referer", "--cookie", "--range")
_METHOD_NAMES = ("--request", "--method")
# A header can come from a file, pick another server behind the same address, or change the method.
_SENDING_HEADER = re.compile(r"(?i)@|\s*+(?:host|x[-_](?:http[-_])?method[\w-]*+)\s*+:|.*[\r\n]")


def parsed(words: list[str]) -> tuple[list[str], list[Option]]:
    """Its addresses, and its options."""
    addresses: list[str] = []
    options: list[Option] = []
    rest = iter(words[1:])
    for word in rest:
        if word == "--":
            addresses += rest
        elif word.startswith("--"):
            name, has_value, value = word.partition("=")
            is_next = name in _VALUED_NAMES and not has_value
            options.append((name, next(rest, "") if is_next else value))
        elif word.startswith("-") and word != "-":
            for end, letter in enumerate(word[1:], 2):
                if letter in _VALUED_LETTERS[words[0]]:
                    options.append((f"-{letter}", word[end:] or next(rest, "")))
                    break
                options.append((f"-{letter}", ""))
        else:
            addresses.append(word)
    return addresses + [value for name, value in options if name == "--url"], options


def sends(program: str, options: list[Option]) -> bool:
    """Whether it is anything but a GET or a HEAD with no body."""
    for name, value in options:
        if name in _SENDING_LETTERS[program] or _is_one_of(name, _SENDING_NAMES):
            return True
        is_method = _is_one_of(name, _METHOD_NAMES) or (program, name) == ("curl", "-X")
        if is_method and value not in ("GET", "HEAD"):
            return True
        if name.startswith("--proto-d") or (name in _HEADER_VALUES and re.search(r"[\r\n]", value)):
            return True  # another protocol, or headers of its own choosing
        if (program, name) in (("curl", "-b"), ("curl", "--cookie")) and "=" not in value:
            return True  # a file
        is_header = name == "-H" or _is_one_of(name, ("--header",))
        if is_header and name != "--head" and (not value or _SENDING_HEADER.match(value)):
            return True
    return False


def names_a_host(options: list[Option]) -> bool:
    headers = (value for name, value in options if name == "-H" or _is_one_of(name, ("--header",)))
    return any(re.match(r"(?i)\s*+host\s*+:", each) for each in headers)


def deletes(words: list[str]) -> bool:
    """Whether its method is DELETE, or a header says to take it for that."""
    return any(
        (name in ("-X", "-H") or _is_one_of(name, (*_METHOD_NAMES, "--header")))
        and value.upper().rpartition(":")[2].strip() == "DELETE"
        for name, value in parsed(words)[1]
    )


def _is_one_of(name: str, long: tuple[str, ...]) -> bool:
    """Both programs take a long option that is shortened."""
    if len(name) < 3 or name == "--url":
        return False
    return name.startswith(long) or any(each.startswith(name) for each in long)
