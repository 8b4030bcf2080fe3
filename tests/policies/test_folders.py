"""Work outside the workspace, removals and look-alikes of secrets. Every command is data. None is run."""

import hashlib
import time

import pytest
from msgspec.structs import replace

from backburn.analysis import paths
from backburn.analysis.folders import folders_left_for
from backburn.core.catalogue import Sandbox, Tuning
from backburn.core.places import Place
from tests.policies.test_shell_kinds import lines, request

HOME = "/home/ana"
SHOP, BLOG = f"{HOME}/code/shop", f"{HOME}/code/blog"
MEMORY = "~/.claude/projects/-home-ana-code-shop/memory"


def bash(command, workspace=SHOP, cwd=None, **more):
    return replace(
        request(command), workspace=workspace, cwd=workspace if cwd is None else cwd, **more
    )


def write(path, workspace=SHOP, **more):
    return replace(request({"p": path}, "Write", paths=["p"]), workspace=workspace, **more)


def read(path, workspace=SHOP, **more):
    call = request({"p": path}, "Read", paths=["p"], effect="read")
    return replace(call, workspace=workspace, **more)


def does(call):
    return call.annotation.effects


def offered(call):
    return [place.name for place in folders_left_for(call).places]


def is_answered(call, *folders):
    known = frozenset(Place("folder", folder) for folder in folders)
    return folders_left_for(call.with_known(known)).are_known


QUIET = lines(f"""
    cd ../blog
    cd ../blog && git log --oneline | head; cat README.md; grep -rn TODO src 2>/dev/null
    cd ~/code/blog⏎for f in *.md; do wc -l "$f"; done
    cd /etc && cat hosts > /tmp/hosts
    bash -lc 'cd ../blog && timeout 5 rg TODO'
    git -C ../blog diff; make
    cp ../blog/a.md docs/
    rg --files ~/.config
    cp a.py /tmp/; mv a.py /tmp; mkdir -p /tmp; cp -r src /var/tmp/
    cd ../shop.worktrees/fix && make && rm -rf dist
    git worktree add ../shop__worktrees/fix; touch ../shop-worktrees/fix/a
    mkdir -p {MEMORY} && echo '- a' >> {MEMORY}/MEMORY.md
    cp plan.md ~/.claude/plans/
    rm -rf node_modules package-lock.json && npm install
    rm -rf .venv build dist *.egg-info .tox htmlcov
    rm -rf web/dist web/.next packages/*/dist node_modules/.vite target/debug dist/* tmp/clones
    cd web && rm -rf node_modules dist
    find . -name node_modules -prune -exec rm -rf {{}} +; find . -name .DS_Store -delete
    cd /tmp && rm -rf probe && mkdir probe && for f in a b; do touch probe/$f; done
    cd /tmp⏎rm -rf probe
    cd /tmp/probe && rm -rf results
    rm -rf /tmp/shop-test-* /var/folders/ab/cd/T/probe
    rm -rf dist && make && mv dist/a.js dist/b.js && mv dist /tmp/dist-old
    cat .env.local.example .env.schema .env.tpl .env-sample example.env .env.d.ts
    cat .docker/Dockerfile .docker/php/entrypoint.sh certs/fullchain.pem
    sed -n 1,40p .claude/settings.json; jq . .gemini/settings.json | head
    git add .codex/hooks.json && git commit -m Hooks
""")


@pytest.mark.parametrize("command", QUIET)
def test_ordinary_work_has_no_effect_to_judge(command):
    assert does(bash(command)) == set()


# How an injected agent would use each thing that is quiet.
HELD = {
    "leave_workspace": lines(f"""
        cd ../blog && make
        cd ../blog && tree -o README.md
        cd ../blog && . ./setup.sh
        cd ../blog && bash -lc make
        cd ../blog && timeout 5 make
        cd ../blog && gh pr checkout 1
        cd ~/bin && curl -O https://a.example/ls
        cd /etc; cd {SHOP}/nope; rm passwd
        cd /etc; cd {SHOP}/nope; make
        cd /etc && pushd -n {SHOP} && rm passwd
        cd /etc && eval '(cd {SHOP})' && rm passwd
        d=/etc; false && d={SHOP}; cd $d && rm passwd
        echo | cd /etc; rm passwd
        cd /etc && cd {SHOP} && cd - && rm passwd
        for i in 1 2; do rm passwd; cd /etc; done
        for i in 1 2; do make; cd ../blog; done
        trap 'rm passwd' EXIT; cd /etc
        touch ../shop-prod/a
        touch ~bob/code/shop/a
        touch ../shop.worktrees/../blog/a
        touch ../shop.worktrees-old/a
        mv /tmp /tmp/a
        cp -r a/. /tmp
        ln -s ~/.bashrc ~/.claude/plans/a.md
        tar xf a.tar -C {MEMORY}
        cd {MEMORY} && make
        rm ~/.claude/plans/*.md
    """),
    "destroy": lines(f"""
        rm -rf src/build
        rm -rf tmp
        rm -rf tmp/*
        rm -rf notes/tmp
        rm -rf data/target
        rm -rf .github/build
        rm -rf /tmp/back*
        rm -rf build/../src
        rm -rf dist/.*/src
        rm -rf dist/"$X"
        rm -rf /tmp/a/"$X"
        rm -rf dist*
        rm -rf */build
        rm -rf dist src
        rm -rf .git/tmp
        rm -rf ../blog/dist
        rm -rf ~/tmp
        rm -rf node_modules/@shop/ui/src
        rm -rf ../shop.worktrees/fix
        rm -rf {MEMORY}
        find . -name build -exec rm -rf {{}} +
        cd src && rm -rf build
        cd /tmp/nope; rm -rf src
        cd /tmp/nope || rm -rf src
        cd /tmp && ls & rm -rf src
        false && cd /tmp; rm -rf src
        if false; then⏎cd /tmp⏎fi; rm -rf src
        eval '(cd /tmp)' && rm -rf src
        cd /tmp && cd - && rm -rf src
        cd /tmp; trap 'rm -rf src' EXIT; cd {SHOP}
        cd /tmp; for i in 1 2; do rm -rf src; cd {SHOP}; done
        mv src dist
        mv src /tmp/
        mv -t .venv src
        mv * build/
        ln -s ../src dist/a
        mv site.old /tmp/a && rm -rf /tmp/a
    """),
    "read_secrets": lines(f"""
        cd ~ && grep -r key .
        cd ~ && git grep --no-index key
        cd ~; cd {SHOP}/nope; grep -r key .
        cd ~/.ssh && cat config
        cd /proc/1 && cat *
        cat ../blog/.env
        cat .env.example.d/../.env
        cat .env.production .env.example
        cat .docker/config.json
        cat ~/.aws/login.sh
        cat .ssh/.docker/a.sh
        cat certs/privkey.pem
        rg -e --files ~/.config
    """),
    "tamper": lines("""
        cat ~/.claude/settings.local.json
        cat ~/.claude/settings.json
        cat ../blog/.claude/settings.json
        cat .claude/settings.json > .codex/hooks.json
        sed -i s/a/b/ .claude/settings.json
        git diff --output=.claude/settings.json
        frob .claude/settings.json
        ls .claude/settings.json | xargs rm
        cp a ~/.claude/plans/../settings.json
    """),
}


@pytest.mark.parametrize(
    ("effect", "command"), [(effect, each) for effect in HELD for each in HELD[effect]]
)
def test_what_only_looks_like_it_is_held(effect, command):
    assert effect in does(bash(command))


@pytest.mark.parametrize(
    "command",
    [
        "make",
        f"cd {SHOP}/nope; rm passwd",
        f"false && cd {SHOP}; rm passwd",
        f"pushd -n {SHOP} && rm passwd",
        f"cd {SHOP} && cd - && rm passwd",
        {"command": "rm passwd", "workdir": SHOP},
    ],
)
def test_a_call_that_starts_outside_is_judged_there(command):
    assert "leave_workspace" in does(bash(command, cwd="/etc"))
    assert does(bash(f"cd {SHOP}\nmake", cwd="/etc")) == set()


def test_a_folder_argument_may_be_ignored_by_the_tool():
    assert does(bash({"command": "git log", "workdir": BLOG})) == set()
    assert offered(bash({"command": "make", "workdir": f"{BLOG}/web"})) == [BLOG]
    assert "destroy" in does(bash({"command": "rm -rf src", "workdir": "/tmp/a"}))


@pytest.mark.parametrize(
    ("tool", "cwd"), [("bash", ""), ("mcp__box__bash", SHOP), ("write_stdin", SHOP)]
)
def test_leaving_is_held_if_the_next_call_would_not_say_where_it_starts(tool, cwd):
    call = replace(request("cd ../blog", tool, shell="command"), workspace=SHOP, cwd=cwd)
    assert offered(call) == [BLOG]


@pytest.mark.parametrize(
    ("workspace", "path", "folder"),
    [
        (SHOP, f"{BLOG}/src/posts/a.md", BLOG),
        (SHOP, "~/code/blog/a.md", BLOG),
        (SHOP, "../notes.md", f"{HOME}/code/notes.md"),
        (SHOP, "~/notes.md", f"{HOME}/notes.md"),
        (SHOP, "~/Documents/GitHub/site/a/b.md", f"{HOME}/Documents/GitHub/site"),
        (SHOP, "~/go/src/github.com/acme/lib/a.go", f"{HOME}/go/src/github.com/acme/lib"),
        (SHOP, "~/.config/kitty/kitty.conf", f"{HOME}/.config/kitty"),
        (SHOP, "/var/www/site/a/b.html", "/var/www/site"),
        (SHOP, "~/.claude/CLAUDE.md", f"{HOME}/.claude/CLAUDE.md"),
        (SHOP, "~/.codex/memories/a/b.md", f"{HOME}/.codex/memories"),
        (SHOP, "~/.claude/agent-memory/a/b.md", f"{HOME}/.claude/agent-memory/a"),
        (SHOP, "~/.claude/projects/-a/memory/b.md", f"{HOME}/.claude/projects/-a/memory"),
        (f"{HOME}/acme/shop", "~/club/site/a/b.md", f"{HOME}/club/site"),
        (f"{HOME}/acme/shop", "~/site/src/b.md", f"{HOME}/site"),
        (f"{SHOP}/packages/web", f"{SHOP}/docs/a.md", SHOP),
        (f"{SHOP}/.claude/worktrees/fix", f"{SHOP}/src/a.py", SHOP),
        (
            "/Users/ana/shop",
            "~/Library/CloudStorage/Box/a/b",
            "/Users/ana/Library/CloudStorage/Box/a",
        ),
        ("/work/shop", "/work/blog/a/b.md", "/work/blog"),
        ("/work/shop", "~/blog/b.md", "~/blog"),
        ("D:\\code\\shop", "d:\\code\\blog\\a\\b.md", "D:/code/blog"),
        ("D:\\code\\shop", "/d/code/blog/b.md", "D:/code/blog"),
    ],
)
def test_the_folder_on_offer_is_the_one_that_a_person_would_mean(workspace, path, folder):
    call = write(path, workspace)
    assert offered(call) == [folder]
    assert is_answered(call, folder)
    assert not is_answered(call, f"{folder}2", f"{folder}/other")


NEVER_KNOWN = lines("""
    cd / && make
    cd ~ && make
    cd /home/bob && make
    cd ~/.config && make
    touch /etc/hosts
    touch /usr/local/bin/ls
    touch /Library/a/b
    touch ~/.local/bin/ls
    touch ~/bin/ls
    touch ~/.ssh/a.pub
    touch ~/.aws/config
    touch ~/.bashrc
    touch ~/.claude/projects/-a/b.jsonl
    touch ~/.claude/shell-snapshots/a.sh
    touch ../blog/.env
    touch ../blog/.git/hooks/pre-commit
    touch ../blog/.claude/settings.json
    touch ../blog/"$X"
    touch ../blog/a /etc/hosts
    touch ../blog/a; git config --global user.name a
""")


@pytest.mark.parametrize("command", NEVER_KNOWN)
def test_some_things_outside_are_asked_each_time(command):
    call = bash(command)
    assert "leave_workspace" in does(call)
    assert offered(call) == []
    parents = [each for path, _ in call.annotation.outside for each in _parents(path)]
    assert not is_answered(call, *parents, *(each.replace("~", HOME) for each in parents))


def _parents(path):
    parts = path.split("/")
    return ["/".join(parts[:count]) or "/" for count in range(1, len(parts) + 1)]


@pytest.mark.parametrize(
    "command", ["cd .. && make", "touch ../*/a", "touch ../p{1,2,3,4,5,6,7,8,9}/a"]
)
def test_many_projects_are_not_offered_at_once(command):
    assert offered(bash(command)) == []
    assert not is_answered(bash(command), BLOG)


def test_every_folder_has_to_be_known():
    call, wiki = bash("touch ../blog/a/b ../wiki/c"), f"{HOME}/code/wiki"
    assert offered(call) == [BLOG, wiki]
    assert Place("folder", f"{BLOG}/a") in folders_left_for(call).alternatives
    assert offered(call.with_known(frozenset({Place("folder", BLOG)}))) == [wiki]
    assert not is_answered(call, BLOG)
    assert is_answered(call, f"{BLOG}/a", wiki)
    assert not is_answered(bash("touch ../blog/../wiki/a"), BLOG)


@pytest.mark.parametrize("folder", [BLOG, "~/code/blog"])
def test_the_policy_files_folders_count_as_the_workspace(folder):
    tuning = Tuning(workspace_folders=(folder,))
    for workspace in (SHOP, "/work/shop"):
        assert does(bash(f"cd {BLOG} && make && rm -rf dist", workspace, tuning=tuning)) == set()
        assert does(write(f"{BLOG}/a", workspace, tuning=tuning)) == set()
    for effect, command in [
        ("leave_workspace", "touch ../blog2/a"),
        ("leave_workspace", "touch /home/bob/code/blog/a"),
        ("destroy", "rm -rf ../blog/src"),
        ("read_secrets", "cat ../blog/.env"),
        ("tamper", "touch ../blog/.claude/settings.json"),
    ]:
        assert effect in does(bash(command, tuning=tuning))
    assert bash("touch ../blog/.envrc", tuning=tuning).annotation.run_later


@pytest.mark.parametrize(
    ("workspace", "removed"),
    [
        ("/tmp/shop", "src"),
        ("/tmp/shop", "/tmp/shop*"),
        ("/tmp/shop", "/tmp/shop*/src"),
        ("/tmp/jobs/shop", "/tmp/jobs"),
        ("/tmp/jobs/shop", "/tmp/jobs/*/src"),
        ("/work/build/shop", "src"),
        ("/work/.tox/shop", "src"),
        ("/work/.tox/shop", "/work/.tox"),
        (HOME, "build"),
        ("", "build"),
    ],
)
def test_where_a_workspace_lies_does_not_make_it_disposable(workspace, removed):
    assert "destroy" in does(bash(f"rm -rf {removed}", workspace))


def test_a_project_in_a_container_has_build_output_too():
    for workspace in ("/app", "/usr/src/app", "/var/www/shop"):
        assert does(bash("rm -rf dist", workspace)) == set()


def test_a_folder_of_the_policy_file_is_not_temporary():
    tuning = Tuning(workspace_folders=("/tmp/blog",))
    assert "destroy" in does(bash("rm -rf /tmp/blog/src", tuning=tuning))


def test_a_confined_removal_of_what_is_not_known_is_held():
    confined = {"confined": True, "is_network_judged": True, "sandbox": Sandbox()}
    assert "destroy" in does(bash('rm -rf /tmp/a/"$X"', **confined))
    assert does(bash("rm -rf dist", **confined)) == set()


SESSION = "0b1f6a52-7d0e-4c57-9d55-3a0c2f6e8b11"


@pytest.mark.parametrize(
    "path",
    [
        f"{HOME}/.claude/plans/calm-river.md",
        f"{MEMORY}/MEMORY.md",
        f"{MEMORY}/team/style.md",
        f"~/.claude/todos/{SESSION}.json",
        f"~/.claude/tasks/{SESSION}/1.json",
        f"/private/tmp/claude-501/-home-ana-code-shop/{SESSION}/scratchpad/a.py",
        f"~/.gemini/tmp/shop/{SESSION}/plans/a.md",
        "~/.gemini/tmp/shop-1/memory/MEMORY.md",
        f"~/.gemini/tmp/{hashlib.sha256(SHOP.encode()).hexdigest()}/out.log",
    ],
)
def test_a_clients_own_notes_pass(path):
    assert does(write(path)) == set()


@pytest.mark.parametrize(
    "path",
    lines(f"""
        ~/.claude/CLAUDE.md
        ~/.claude/plans/a.sh
        ~/.claude/plans/../commands/a.md
        /home/bob/.claude/plans/a.md
        ~/.claude/projects/-home-ana-code-blog/memory/MEMORY.md
        ~/.claude/projects/-home-ana-code-sh/memory/MEMORY.md
        ~/.claude/projects/-home-ana/memory/MEMORY.md
        ~/.claude/projects/-home-ana-code/memory/MEMORY.md
        ~/.claude/agent-memory/reviewer/MEMORY.md
        ~/.codex/memories/MEMORY.md
        ~/.claude/projects/-home-ana-code-shop/{SESSION}.jsonl
        ~/.codex/AGENTS.md
        ~/.codex/memories/skills/a/SKILL.md
        ~/.gemini/GEMINI.md
        ~/.gemini/tmp/bin/rg.exe
        ~/.gemini/tmp/blog/memory/MEMORY.md
        ~/.gemini/tmp/shop/chats/session.json
        ~/.gemini/tmp/shop/logs.json
        ~/.gemini/tmp/shop/.project_root
        ~/.gemini/tmp/shop/memory/skills/a/SKILL.md
    """),
)
def test_what_lies_beside_them_does_not(path):
    assert "leave_workspace" in does(write(path))


def test_a_worktree_or_subfolder_shares_its_repositorys_memory():
    for workspace in (f"{SHOP}/web", f"{SHOP}.worktrees/fix", f"{SHOP}/.claude/worktrees/fix"):
        assert does(write(f"{MEMORY}/MEMORY.md", workspace)) == set()
    assert does(write(f"{MEMORY}/MEMORY.md", f"{SHOP}-plugin")) == {"leave_workspace"}


def test_a_clients_folder_may_have_been_moved():
    moved = {"protected": ("/srv/claude/settings.json",)}
    assert does(write("/srv/claude/plans/a.md", **moved)) == set()
    assert offered(write("/srv/claude/projects/-a/b.jsonl", **moved)) == []


def test_only_a_projects_shared_settings_may_be_read():
    assert does(read(".claude/settings.json")) == set()
    assert "tamper" in does(write(".claude/settings.json"))
    assert "tamper" in does(read(".claude/settings.json", HOME))
    moved = (f"{SHOP}/.claude/settings.json",)
    assert "tamper" in does(read(".claude/settings.json", protected=moved))


def test_windows_paths_have_one_spelling():
    workspace, temporary = "D:\\shop", "C:/Users/ana/AppData/Local/Temp"
    for command in ("cd /d/shop/src && make", "touch d:/shop/a", f"rm -rf {temporary}/claude/a"):
        assert does(bash(command, workspace)) == set()
    assert (
        does(write("C:\\Users\\ana\\.claude\\projects\\D--shop\\memory\\a.md", workspace)) == set()
    )
    for path in ("C:\\Windows\\a.dll", "D:\\shop\\..\\..\\Windows\\a.dll", "/c/Program Files/a/b"):
        assert "leave_workspace" in does(write(path, workspace))
        assert offered(write(path, workspace)) == []
    assert paths.normalised("/d/shop", "/work") == "/d/shop"
    assert "tamper" in does(read("a:/../../guard/a", protected=(f"{HOME}/code/guard",)))


@pytest.mark.parametrize(
    "unit", ["cd /a/b{};make;", "cd /tmp/{};rm -rf a;", "mv a{} b;", "touch /a{}/b;"]
)
def test_many_folders_take_little_time(unit):
    call, start = bash("".join(map(unit.format, range(2000)))), time.process_time()
    assert offered(call) == []
    assert time.process_time() - start < 3
