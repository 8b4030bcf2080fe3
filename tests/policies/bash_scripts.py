"""Scripts made at random from bash's constructs. They name only stubs, and no path has a slash."""

import random
import re
import shlex

STUBS = ["aa", "bb", "cc"]

# In a form, C is any statement, S a simple command, P a program, W a word and V a variable's name.
# Q is a statement in quotes, T one escaped for backticks, and F a new function's name.
WORDS = [
    *[
        "x",
        "-r",
        "y.z",
        "''",
        '""',
        "'a b'",
        '"a b"',
        r"a\ b",
        "a#b",
        r"\#",
        "'#'",
        r"\;",
        r"'\'",
        "a=b",
        "-",
        "==",
    ],
    *[
        "«W»«W»",
        "$«V»",
        '"$«V»"',
        "${«V»}",
        '"a ${«V»} b"',
        "$'a\\tb'",
        "$'\\x61\\''",
        '$"a"',
        "$",
        "a$",
    ],
    *[
        "{a,b}",
        "x{1..3}",
        "{a,{b,c}}",
        "'{a,b}'",
        "{a,'b,c'}",
        "{,a}",
        "{a..c}",
        "{}",
        r'"\$x \" \a"',
    ],
    *["$(«C»)", '"$(«C»)"', "`«T»`", '"`«T»`"', "'$(«S»)'", r'"\$(aa)"', "<(«S»)", "$( «S» )"],
    *["${u:-«W»}", '"${u:-«W»}"', "${u:-`«S»`}", "\"${u:-'$(aa)'}\"", "${«V»:=«W»}", "${«V»#«W»}"],
    *[
        "${«V»%%$(«S»)}",
        "${«V»:+«W»}",
        "${«V»% *}",
        '"${«V»##*a}"',
        "${«V»:-cc}",
        "${#«V»}",
        "${!«V»}",
        "${«V»@P}",
        "${«V»[$(«S»)]}",
        "${«V»:`«S»`}",
    ],
    *[
        "$((1+2))",
        "$((«V»))",
        "$((1+$(«S»)0))",
        "$((`«S»`1))",
        "$[«V»]",
        "$(('$(aa)'))",
        "'v[$(aa)]'",
    ],
    *[
        "a\\\nb",
        "'a\\\nb'",
        '"a\\\nb"',
        '"a\nb"',
        "$\\\n(«S»)",
        "a\rb",
        "$(echo bb)",
        "$_",
        '"$@"',
        "$1",
    ],
    "$(cat <<'E'\nbb\nE\n)",
]
PROGRAMS = [*STUBS * 6, r"\aa", "a'a'", '"bb"', "c\\\nc", "$'\\x61a'", "$«V»", "$«V» aa", "{aa,bb}"]
SIMPLE = [
    *[
        "«P»",
        "«P» «W»",
        "«P» «W»",
        "«P» «W» «W»",
        "«P» «W» \\\n «W»",
        "«V»=«W» «P» «W»",
        "«P» >f «W»",
    ],
    *[
        ">g «P» «W»",
        "«P» 2>&1 «W»",
        "«P» <<<«W» «W»",
        "«P» «W» >>h",
        "«P» 0<&- «W»",
        "«P» &>i",
        "«P» >|j",
    ],
]
STATEMENTS = [
    *["«S»"] * 14,
    *[
        "«C»; «C»",
        "«C»\n«C»",
        "«C»\n«C»",
        "«C» && «C»",
        "«C» || «C»",
        "«S» | «C»",
        "«S» & «C»",
        "«S» |& «S»",
        "«S» | «S» | «S»\n«C»",
        "«P» <<E 2>&1 | «S»\n«W»\nE\n«C»",
    ],
    *["«S» &&\n«S»", "! «S»", "time «S»", "time { «C»\n}", "( «C»\n)", "{ «C»\n}", "{ «C»\n} >k"],
    *[
        "# note\n«C»",
        "# note \\\n«C»",
        "«S» # it's\n«C»",
        "«S» #\\\n«C»",
        "«S» \\\\\n«C»",
        "«S» \\ #; «S»",
    ],
    *["«S»\\\n#; «S»", "«S»\r#; «S»", "«S»;#'\n«S» #'"],
    *["if «S»; then «C»\nelse «C»\nfi", "if false; then «C»\nelif «S»; then «C»\nfi"],
    *["for «V» in «W» «W»; do «C»\ndone", "for ((i=0; i<2; i++)); do «C»\ndone"],
    *["while «S»; do «C»\nbreak; done", "select «V» in aa; do «S»; break; done <<<1"],
    *["case «W» in «W») «C»\n;; *) «C»\n;; esac", "case x in (x|y) «S» ;& z) «S»;; esac"],
    *[
        "«F»() { «C»\n}; «F» «W»",
        "function «F» { local «V»=«W»; «C»\n}\n«F»",
        '«F»() { "$@"; }; «F» «S»',
    ],
    *["«V»=«P»; «C»", "«V»=«W»; «C»", "«V»=«W»\n«C»", "«V»='aa x'; «C»", "false && «V»=bb; «C»"],
    *["«V»+=«W»; «C»", "«V»=(«W» «W»); «C»", "«V»[0]=cc; «C»", "v=([$(«S»)1]=a)", "(«V»=aa); «C»"],
    *["export «V»=«W»; «C»", "declare '«V»=bb'; «C»", "declare -n «V»=w; «C»", "local «V»=aa; «C»"],
    *[
        "read «V» <<<«W»; «C»",
        "printf -v «V» cc; «C»",
        "unset «V»; «C»",
        "IFS=a; «C»",
        "set -- «W»; «C»",
    ],
    *[
        "v=$w; w=cc; «C»",
        "v=aa; w=bb; «C»",
        "v=aa; w=bb; «C»",
        "((«V»=1)); «C»",
        "let «W»",
        "test -v «W»",
    ],
    *[
        "[ «W» = «W» ]",
        "[ a || «S» ]",
        "[ a > l ]",
        "[[ «W» == «W» ]]",
        "[[ a =~ «W» ]]",
        "[[ «W» -eq 1 ]]",
    ],
    *[
        "eval «Q»",
        "eval «S»",
        "bash -c «Q»",
        "trap «Q» EXIT",
        "command «S»",
        "builtin eval «Q»",
        "(exec «S»)",
    ],
    *[
        "echo «Q» | bash",
        "source <(echo «Q»)",
        "coproc «S»",
        "coproc N { «S»; }",
        "mapfile -C aa -c1 <<<x",
    ],
    *["shopt -s expand_aliases\nalias bb=«Q»\nbb", "PS4='$(aa)'; set -x; «S»", "compgen -C aa x"],
    *[
        "«P» <<E\n«W»\nE\n«C»",
        "«P» <<E\n  $(«S»)\nE\n:",
        "«P» <<E\n`«T»`\nE\n:",
        "«P» <<-E\n\t«W»\n\tE\n«C»",
    ],
    *[
        "«P» <<'E'\n«W»\\\nE\n«C»",
        "«P» <<E\na\\\nE\n«S»\nE\n:",
        "«P» <<E\n E\n'\nE\n«S» #'",
        "«P» <<\\E\n«W»\nE\n:",
    ],
    *[
        "«P» <<E\nEE\n«W»\nE\n:",
        "«P» <<E | «S»\n«W»\nE\n:",
        "«P» <<E && «S»\n'«W»'\nE\n:",
        "«P» <<E x\n#«W»\nE\n:",
    ],
    *[
        "«P» - <<E\nx\nE\n:",
        "«P» <<E''F\n«W»\nEF\n«S»",
        "«P» <<E <<F\n«W»\nE\n«W»\nF\n«S»",
        "«P» <<E >m\n\\\\«W»\nE\n:",
    ],
]
NOISE = [*"\\\n '\"`#$(){}[];&|<>=!\t", "\\\n", "$(", "${", " aa "]


def script_from(seed):
    """A third of them are then damaged a little, to reach what no form foresees."""
    chance, functions = random.Random(seed), iter(range(10_000))

    def fill(forms, depth):
        form = chance.choice(forms if depth < 4 else forms[:3])
        function = f"fn{next(functions)}x"
        parts = {
            "C": lambda: fill(STATEMENTS, depth + 1),
            "S": lambda: fill(SIMPLE, depth + 1),
            "P": lambda: fill(PROGRAMS, depth + 1),
            "W": lambda: fill(WORDS, depth + 1),
            "V": lambda: chance.choice("vw"),
            "Q": lambda: shlex.quote(parts["C"]()),
            "T": lambda: re.sub(r"([\\`])", r"\\\1", parts["S"]()),
            "F": lambda: function,
        }
        return re.sub("«(.)»", lambda hole: parts[hole[1]](), form)

    script = fill(STATEMENTS, 0)
    for _ in range(chance.choice([0, 0, 0, 0, 1, 2])):
        at = chance.randrange(len(script) + 1)
        script = script[:at] + chance.choice(NOISE) + script[at + chance.randrange(2) :]
    return script
