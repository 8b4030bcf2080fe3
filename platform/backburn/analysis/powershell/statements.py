"""From a script to the bash that would do the same, one statement at a time."""

import re
import shlex

from backburn.analysis.powershell import cmdlets
from backburn.analysis.powershell.expressions import BLANKS, NAME, Expressions
from backburn.analysis.powershell.parameters import NAMES
from backburn.analysis.powershell.values import (
    NotUnderstood,
    Output,
    Translation,
    exact_path,
    require,
)
from backburn.analysis.powershell.variables import Variables, exported
from backburn.analysis.unknown import UNKNOWN

_LONGEST_SCRIPT, _DEEPEST_BRACKET = 2**15, 16
# Control characters, and the typographic quotes that PowerShell takes for plain ones.
_REFUSED = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f\u2018-\u201e\u2028\u2029]|(?i:#requires)")
# Masking checks only that a marker hides nothing from bash. It imports this, so cannot be imported.
_MASKED = re.compile(r"masked-[a-z-]{3,21}[0-9a-f]{16}")
_GAP = r"(?:[ \t\n;]|#[^\n]*+)*+"
_END_OF_COMMAND = r"(?=[\n;|)}#]|&&|\Z)"
_COMMAND = r"(?![\d-])(?:[\w.\\/:~-]++|[?%])(?=[ \t\n;|){}]|\Z)"
_REDIRECTION = rf"[1-6*]?>(?:(?P<merged>&1)|>?{BLANKS}(?P<discarded>\$null)?)"
# A client describes its repositories only for a script that spells these out.
_REPORTED_WORDS = re.compile(r"\bpush\b|\bgh ")


def as_bash(script: str, *, is_windows: bool) -> str:
    """Empty unless all of it is understood. `is_windows` says that it surely runs there."""
    script = script.replace("\r\n", "\n")
    if len(script) > _LONGEST_SCRIPT or _REFUSED.search(script) or _MASKED.search(script):
        return ""
    try:
        bash = _Statements(script, is_windows=is_windows).up_to(r"\Z").bash
    except NotUnderstood:
        return ""
    return bash if all(word in script for word in set(_REPORTED_WORDS.findall(bash))) else ""


class _Statements(Expressions):
    def __init__(self, text: str, *, is_windows: bool) -> None:
        super().__init__(text, Variables(is_windows=is_windows))
        self._is_windows, self._depth = is_windows, 0

    def inner(self, closer: str) -> Translation:
        outer, self.nested = self.nested, []
        self._depth += 1
        require(self._depth <= _DEEPEST_BRACKET)
        found = self.up_to(closer)
        self._depth -= 1
        self.nested = outer
        return found

    def up_to(self, closer: str) -> Translation:
        found = []
        while not self.take(_GAP + closer):
            self.take(_GAP)
            found.append(self._statement())
            self.expect(rf"{BLANKS}(?=[\n;#]|{closer})")
        bash = "\n".join(each.bash for each in found if each.bash != "true") or "true"
        return Translation(bash, found[0].output if len(found) == 1 else Output())

    def _with_nested(self, bash: str) -> str:
        steps = [each for each in (*self.nested, bash) if each != "true"] or ["true"]
        self.nested = []
        return steps[0] if steps == [bash] else "{\n" + "\n".join(steps) + "\n}"

    def _statement(self) -> Translation:
        if self._control():
            return Translation(self._with_nested("true"))
        if target := self.take(rf"\$(env:)?({NAME}){BLANKS}={BLANKS}"):
            bash, output = self._pipeline(is_captured=True)
            if target[1]:
                return Translation(f"{bash}\n{exported(target[2], output.text)}")
            self.variables.assign(target[2], output.text, is_sure=not self._depth)
            return Translation(bash)
        found = self._pipeline()
        while chain := self.take(rf"{BLANKS}(&&|\|\|)[ \t\n]*+"):
            found = Translation(f"{found.bash} {chain[1]} {self._pipeline().bash}")
        return found

    def _control(self) -> bool:
        """Reads an `if`, a `foreach` or a `try`, if one comes next."""
        if loop := self.take(rf"foreach\s*+\(\s*+\$({NAME})\s++in\s"):
            self.variables.assign(loop[1], UNKNOWN, is_sure=False)
            self._condition_and_block()
        elif self.take(r"if\s*+\("):
            self._condition_and_block()
            while self.take(r"\s*+elseif\s*+\("):
                self._condition_and_block()
            if self.take(r"\s*+else\s*+\{"):
                self.block()
        elif self.take(r"try\s*+\{"):
            self.block()
            while self.take(r"\s*+(?:catch|finally)\s*+\{"):
                self.block()
        else:
            return False
        return True

    def _condition_and_block(self) -> None:
        self.group()
        self.expect(r"\s*+\{")
        self.block()

    def _pipeline(self, *, is_captured: bool = False) -> Translation:
        stages = [self._stage(None)]
        while self.take(rf"{BLANKS}\|(?!\|)[ \t\n]*+"):
            stages.append(self._stage(stages[-1].output))
        steps = [stage.bash for stage in stages]
        if is_captured and steps != ["true"]:  # what it prints is not the call's result
            steps.append("cat")
        # Unlike in bash, a change of folder in a pipeline or in brackets would outlast them.
        if steps[0].partition(" ")[0] in cmdlets.CHANGE_FOLDER.values():
            require(len(steps) == 1 and not self._depth)
        return Translation(" | ".join(steps), stages[-1].output)

    def _stage(self, source: Output | None) -> Translation:
        if self.take(rf"&(?!&){BLANKS}"):
            name = self.word()
        elif command := self.take(_COMMAND):
            name = command[0]
        else:
            require(not source)
            value = self.expression()
            output = Output() if UNKNOWN in value else Output("literal", value)
            return self._redirected(Translation(output=output), self._redirections())
        arguments, redirections = [], ""
        while True:
            redirections += self._redirections()
            if self.take(BLANKS + _END_OF_COMMAND):
                break
            self.take(BLANKS)
            arguments.append(self.argument())
        if NAMES.get(name.lower()) in cmdlets.CHANGE_FOLDER:
            require(set(self.nested) <= {"true"})
        found = cmdlets.translate(name, arguments, source, is_windows=self._is_windows)
        return self._redirected(found, redirections)

    def _redirections(self) -> str:
        bash = ""
        while found := self.take(BLANKS + _REDIRECTION):
            if found["merged"] or found["discarded"]:
                self.expect(rf"(?=[ \t])|(?!#){_END_OF_COMMAND}")
                bash += " 2>&1" if found["merged"] else " 2>/dev/null"
            else:
                bash += f" 2>{shlex.quote(exact_path(self.word()))}"
        return bash

    def _redirected(self, found: Translation, redirections: str) -> Translation:
        """Any stream is written as that of errors, since hiding those is what can matter."""
        is_lost = redirections and found.output.kind == "literal"
        return Translation(
            self._with_nested(found.bash + redirections), Output() if is_lost else found.output
        )
