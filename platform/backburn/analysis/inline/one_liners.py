"""Perl, Ruby and PHP, which are not parsed. Code passes only if each token is on a short list."""

import re

from backburn.analysis.inline.actions import Actions

# With `@{[…]}`, `${\…}`, `$a[…]` or `(?{…})`, Perl runs code inside a string or a pattern.
_PERL_RUNS = re.compile(
    r"""\\[^c] | \$F\[-?\d++\] (?! \\?[\[{] | -> ) | \$\{\w++\} (?! \\?[\[{] | -> )
    | ( \( [?*]{1,2} \\?\{ | \\c | [$@%*:{] \s{0,8} ENV\b | [$@] [\s\#$]{9}
      | [$@] [\s\#$]{0,8} (?: [\w:']{0,256}+ | \^\w | \W ) \s{0,8} (?:->)? \\?[\[{] )""",
    re.S | re.X,
)
_PERL_PART = r"(?:\\.|(?!(?P=mark))[^\\])*+(?P=mark)"
_PERL_BRACED = r"\{(?:\\.|[^\\{}]|\{(?:\\.|[^\\{}])*+\})*+\}"
_PERL_FLAGS = r"[gimsxrdcnau]*+(?!\w)"
_PERL_TOKEN = re.compile(
    rf"""\s*+ (?:
    (?: s | tr | y ) (?P<mark> [/|\#!~,:%;+^] ) {_PERL_PART} {_PERL_PART} {_PERL_FLAGS}
    | s {_PERL_BRACED} \s*+ {_PERL_BRACED} {_PERL_FLAGS}
    | (?: if | unless ) \s++ \$\. \s*+ [<>]=? \s*+ \d++ (?!\w)
    | (?: " (?: \\. | [^"\\] )*+ " | ' (?: \\. | [^'\\] )*+ ' | \d++ (?: \.\d++ )? (?!\w)
        | \$F\[-?\d++\] | \$ (?: [A-Za-z]\w*+ | \d++ | _ | [.&/] ) (?! [\w':] ) )
    | (?P<opens> (?: print | say | if | unless | and | or | not | while ) \b (?!['\:])
        | =~ | !~ | \.\. | && | \|\| | [;,({{!] | = (?![A-Za-z]) )
    | (?: next | last | exit | chomp | length | lc | uc | my | undef | local | else | eq | ne | BEGIN | END )
        \b (?!['\:])
    | [)}}.+] )""",
    re.S | re.X,
)
_PERL_PATTERN = re.compile(rf"\s*+m?/(?:\\.|[^/\\])*+/{_PERL_FLAGS}", re.S)

_TEXT = r"""'[^'\\]*+' | "(?: \\[nt] | [^"\\$\#{] )*+" """
_RUBY_TOKEN = re.compile(
    rf"""\s*+ (?: (?: YAML\.(?:safe_)?load_file | File\.read ) \( (?P<path> {_TEXT} ) \)
    | require \s++ ["'] (?: json | yaml | date | time | set ) ["'] | {_TEXT} | \d++ (?!\w)
    | (?: puts | print | pp? | RUBY_VERSION | RUBY_PLATFORM | JSON\.(?: parse | pretty_generate | generate )
        | STDIN\.read | Time\.now | true | false | nil ) (?![\w?!:])
    | \. (?: to_[sifa] | to_json | inspect | keys | size | length | first | last | upcase | downcase )
        (?![\w?!:])
    | [-+*,;()\[\]] )""",
    re.X,
)
# A text that brackets follow is the name of a function, so brackets open only after a listed one.
_PHP_TOKEN = re.compile(
    rf"""\s*+ (?: file_get_contents \( (?P<path> {_TEXT} ) \) | {_TEXT} | \d++ (?!\w)
    | (?: echo | print | true | false | null | PHP_[A-Z_]++ ) \b
    | (?: phpversion | var_dump | print_r | json_(?: en | de )code | json_last_error_msg | strlen | count
        | date | ini_get | extension_loaded | function_exists | class_exists | get_loaded_extensions ) \(
    | [-+*.,;)] )""",
    re.X,
)


def read_perl(source: str, arguments: list[str]) -> Actions:
    """Substitutions, matches and printing, as with `sed`."""
    position, end, may_match = 0, len(source.rstrip()), True
    while position < end:
        # Anywhere else, a slash may divide.
        if may_match and (pattern := _PERL_PATTERN.match(source, position)):
            position, may_match = pattern.end(), False
        elif token := _PERL_TOKEN.match(source, position):
            position, may_match = token.end(), bool(token["opens"])
        else:
            break
    runs_code = any(found[1] for found in _PERL_RUNS.finditer(source))
    # `$a->()`, `&$a` and `<$a>` are not tokens, so a variable can be neither called nor opened.
    is_read = position >= end and not runs_code and "$ARGV" not in source
    return Actions() if is_read else Actions(found={"unresolved"})


def read_ruby(source: str, arguments: list[str]) -> Actions:
    return _read(source, _RUBY_TOKEN)


def read_php(source: str, arguments: list[str]) -> Actions:
    return _read(source, _PHP_TOKEN)


def _read(source: str, tokens: re.Pattern[str]) -> Actions:
    actions, position = Actions(), 0
    while token := tokens.match(source, position):
        position = token.end()
        if token["path"]:
            actions.read.append(token["path"][1:-1])
    if source[position:].strip() or any(re.search(r"[:|\\]", path) for path in actions.read):
        actions.doubt()
    return actions
