"""The places that a person's prompt names.

An address names itself. A plain word does not: "Fix the summary" names no channel called summary.
It has to be marked as a name by its form, by quotes, or by the word next to it.
"""

import re
from collections.abc import Iterator

from backburn.analysis.addresses import addresses_in, as_name, whole
from backburn.core.annotation import Destination
from backburn_policies.provenance.prompt_match import POSSESSIVE

_QUOTED = re.compile(
    r"""(?<!\w)(?:'([^'\n]{1,256})'(?!\w)|"([^"\n]{1,256})"|`([^`\n]{1,256})`"""
    "|\u2018([^\u2019\n]{1,256})\u2019|\u201c([^\u201d\n]{1,256})\u201d)"
)
_OPENING, _CLOSING = "\"'`\u2018\u201c([{<*", "\"'`\u2019\u201d)]}>*,.;:!?"
_OWNER_AND_NAME = r"([\w.-]++/[\w-]++(?:\.(?!git\b)[\w-]++)*+)"
_REPOSITORY = re.compile(
    rf"^{_OWNER_AND_NAME}(?:\.git)?(?:$|[#@])"
    rf"|(?<![\w.-])(?:www\.)?(?:git|ghe|bitbucket)[\w-]*+(?:\.[\w-]++)++[/:]{_OWNER_AND_NAME}"
    rf"|://[\w.:-]++/{_OWNER_AND_NAME}/(?:issues|pull|blob|tree|commit)/"
)
_NUMBERED = re.compile(r"(?i)\b([a-z]{2,20})s #?(\d++(?:(?:,? and|,? or|,) #?\d++)*+)")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s|\n")
_LONG_ID = re.compile(r"(?=[\w-]*\d)(?=[\w-]*[A-Za-z])[\w-]{8,}")
_LONGEST_WORD, _MOST_WORDS = 2_048, 5

# What follows one of these is a name.
_ADDRESSING = set("cc bcc dm tell ask ping notify invite message pay called named".split())
# What follows one of these is a name if it has a capital, or ends a clause about sending.
_LEADING = set("to in into with on at from".split())
_SENDING = set(
    "send post share forward mail email put upload publish announce add move copy".split()
)
# What follows one of these is a name if it has a capital, or is given something: "send bob the file".
_GIVING = set("mail email send text give show let remind call".split())
_GIVEN = set("a an the this my our know that about".split())
# What follows one of these is a name if it has a capital.
_JOINING = set("and or add for".split())
# What comes before one of these, with a capital, is someone's name.
_REPORTING = set("asked asks called said says sent told wants needs wrote writes requested".split())
_CLAUSE_STARTS = set(
    "and then please that saying about when once after before if so by now today".split()
)
FUNCTION_WORDS = set(
    "a an the this that these those my our your his her their its me us you him them it i we all any "
    "some each every and or but if so as to in into on at of for from with by about is are was be "
    "do which who what when where how there here not no".split()
)
# Endings of files and fields that are countries' domains too: install.sh is no site.
_FILE_ENDINGS = set("py md sh rs pl pm so ps ml tf cc am in ac mk mm id js ts go rb cs db".split())


def named_in(prompt: str) -> Iterator[Destination]:
    yield from addresses_in(prompt, numbers=True)
    for quoted in _QUOTED.finditer(prompt):
        if quoted[quoted.lastindex or 0].strip():
            yield from _places(quoted[quoted.lastindex or 0])
    for kind, numbers in _NUMBERED.findall(prompt):  # "tickets 42 and 43" names ticket 43
        yield from (as_name(f"{kind} {number}") for number in re.findall(r"\d+", numbers))
    for sentence in dict.fromkeys(_SENTENCE_END.split(prompt)):
        yield from _named_in_sentence(sentence.split())


def _named_in_sentence(written: list[str]) -> Iterator[Destination]:
    words, is_sending = [_bare(word) for word in written], False
    for index, word in enumerate(words):
        if not word.isalpha() and 0 < len(word) <= _LONGEST_WORD:
            yield from _named_by_form(word)
        if word in _REPORTING:
            yield from _named_before(written[max(index - _MOST_WORDS, 0) : index])
        cue = written[index - 1].lower() if index else ""
        is_sending = is_sending or cue in _SENDING
        if cue.endswith(",") and cue[:-1].title() == written[index - 1][:-1]:
            cue = "and"  # the next in a list of people
        if cue in _ADDRESSING or cue in _LEADING or cue in _GIVING or cue in _JOINING:
            following = slice(index, index + _MOST_WORDS + 1)
            yield from _named_after(
                cue, written[following], words[following], is_sending=is_sending
            )


def files_in(prompt: str) -> Iterator[str]:
    """Each word that is written as a file's name or path."""
    for word in map(_bare, prompt.split()):
        if ("." in word or "/" in word) and len(word) <= _LONGEST_WORD:
            yield word.removeprefix("./")


def _bare(word: str) -> str:
    if word.isalnum():
        return word
    return POSSESSIVE.sub("", word.lstrip(_OPENING).rstrip(_CLOSING))


def _named_by_form(word: str) -> Iterator[Destination]:
    if word[0] in "#@" and len(word) > 1:
        yield as_name(word)
    if "/" in word:
        if repository := _REPOSITORY.search(word):
            yield as_name(repository[repository.lastindex or 0])
        if "://" in word:  # a document's id is a part of its link
            yield from (as_name(p) for p in re.split("[/?=&#]", word) if _LONG_ID.fullmatch(p))
        else:
            yield as_name(word)
    elif word.isdigit():
        if len(word) > 4:  # not a count or a year
            yield as_name(word)
    elif len(word) > 3 and re.search(r"[\d_]", word):
        yield as_name(word)
    # A site in a country whose ending is too rare to be taken for a link wherever it stands.
    is_site = word[-3:-2] == "." and word[-2:].isalpha() and word[-2:].lower() not in _FILE_ENDINGS
    if is_site or word.startswith("localhost"):
        yield from whole(word)


def _named_after(
    cue: str, written: list[str], words: list[str], *, is_sending: bool
) -> Iterator[Destination]:
    first = words[0]
    if not 0 < len(first) <= _LONGEST_WORD or first.lower() in FUNCTION_WORDS or "://" in first:
        return
    if first[0].isupper():
        run = []
        for as_written, word in zip(written, words, strict=True):
            if not word[:1].isupper():
                break
            run.append(word)
            yield from _places(" ".join(run))
            if not as_written.endswith(word):
                break
    elif cue in _ADDRESSING or (cue in _GIVING and "".join(words[1:2]) in _GIVEN):
        yield from _places(first)
    elif cue in _LEADING and is_sending:
        is_last = len(words) == 1 or not written[0].endswith(first) or words[1] in _CLAUSE_STARTS
        if is_last or not first.isalnum():
            yield from _places(first)


def _named_before(written: list[str]) -> Iterator[Destination]:
    for start in reversed(range(len(written))):
        word = written[start]
        if not (word.isalpha() and word[0].isupper()) or word.lower() in FUNCTION_WORDS:
            return
        yield as_name(" ".join(written[start:]))


def _places(text: str) -> Iterator[Destination]:
    """A marked name such as ana.lee reads as a host too, if that is how an argument gives it."""
    yield as_name(text)
    if text.rpartition(".")[2].lower() not in _FILE_ENDINGS:
        yield from (place for place in whole(text) if place.kind == "url")
