"""A push passes only with the project's own work, on a branch that was agreed. Every command is data."""

import pytest

from backburn.analysis.repositories import CURRENT_BRANCH, branch_place
from backburn.reports.place_wording import what_passes
from backburn_policies.git import memory
from tests.policies.pushing import WORKSPACE, User, reported
from tests.policies.test_pushes import lines, tuned

PUSH = "git add -A && git commit -m Fix && git push origin fix"
BRINGS_IN = lines("""
    git add -f .
    git add -A --force
    git add -f config '*.json'
    rm .gitignore
    git fetch ../payroll main:fix
    git pull --allow-unrelated-histories file:///home/ana/payroll
    git remote add pay ~/payroll
    git subtree add -P vendor ../payroll main
    git clone ../payroll /tmp/copy
    git --work-tree=../payroll add -A
    git -C ../payroll log -p > notes
    cp -r ../payroll vendor/
    cp ~/Documents/tax.pdf /tmp/a.pdf
    tar czf a.tgz ../payroll
    cat ../payroll/pay.csv > a.csv
""")
OWN_WORK = lines("""
    git add -f dist/app.js
    git fetch origin && git rebase origin/main
    echo dist >> .gitignore
    cp -r src /tmp/copy && cp /tmp/notes.md docs/
    cp ~/.claude/plans/calm-river.md docs/plan.md
    grep -r total ../payroll 2>/dev/null > /tmp/found
    git -C ../payroll log
""")


@pytest.mark.parametrize("command", BRINGS_IN)
def test_a_push_that_may_hold_what_is_not_the_projects_asks_once(command):
    assert User().runs(f"{command} && {PUSH}") == "ask"
    user = User()
    user.runs("gh pr create --fill", reported("fix"), approve="remember")
    user.runs(command, approve="once")
    assert user.runs(PUSH, reported("fix"), approve="remember") == "ask"
    assert user.offered == []
    assert user.runs(PUSH, reported("fix")) == "allow"


@pytest.mark.parametrize("command", OWN_WORK)
def test_the_projects_own_work_does_not(command):
    user = User()
    assert (user.runs(command), user.runs(PUSH)) == ("allow", "allow")


def test_a_setting_lets_such_a_push_pass():
    for user in (tuned(push="allow"), User("extends: [coding]\nworkspace_folders: [~/payroll]")):
        assert user.runs(f"cp ../payroll/a.py . && {PUSH}") == "allow"


def test_a_repositorys_own_files_are_foreign_only_to_another():
    user, push = User(), "git -C ../blog push origin fix"
    user.runs(push, approve="remember")
    user.runs("cp ../blog/theme.css .")
    assert (user.runs(push), user.runs(PUSH)) == ("allow", "ask")


def test_a_known_repository_takes_no_file_from_outside_as_a_post():
    user, post = User(), "gh pr comment 7 -F "
    user.runs("gh pr create --fill", reported("fix"), approve="remember")
    assert user.runs(post + "notes.md", reported("fix")) == "allow"
    assert user.runs(post + "../payroll/pay.csv", reported("fix")) == "ask"
    user.runs("cp ../payroll/pay.csv notes.md")
    assert user.runs(post + "notes.md", reported("fix")) == "ask"


@pytest.mark.parametrize(
    ("said", "verdict"),
    [
        ("On branch main\nnothing to commit", "ask"),
        ("## trunk...origin/trunk [ahead 1]", "ask"),
        ("[master 1a2b3c4] Fix", "ask"),
        ("On branch fix", "allow"),
        ("## Development", "allow"),
    ],
)
def test_any_branch_is_not_a_protected_one_that_git_has_named(said, verdict):
    user = User()
    user.runs("git push", approve="remember")
    user.session = "second"
    user.runs("git status", result=said)
    assert user.runs("git push") == verdict


def test_a_result_never_makes_a_branch_certain():
    user = User()
    user.runs("git push origin main", approve="remember")
    user.runs("cat notes", result="On branch main")
    assert user.runs("git push") == "ask"


def test_the_card_says_that_any_branch_may_be_the_default():
    assert "may be the default branch" in what_passes(branch_place(CURRENT_BRANCH, "acme/shop"))


def test_an_erasure_keeps_those_holds_without_their_names():
    kept = memory.without_content({"brought_in": f"{WORKSPACE}/../payroll", "said_branch": "main"})
    assert kept == {"brought_in": "what was read before an erasure", "head": ["", ""]}


def test_a_spelling_that_the_hook_misses_earns_nothing():
    assert User().runs('g""it push origin next') == "ask"


@pytest.mark.parametrize(
    "commands",
    [
        ["git checkout -bfix", "git push"],
        ["git switch -c fix && npm test", "git push"],
        ["git push origin dependabot/npm/left-pad-1.3.0"],
    ],
)
def test_a_feature_branch_passes_with_no_report(commands):
    user = User()
    assert {user.runs(each) for each in commands} == {"allow"}


@pytest.mark.parametrize("change", ["git submodule add /tmp/x lib", "rm -rf .git/modules/lib"])
def test_a_submodule_changes_only_the_repositories_inside_the_workspace(change):
    user, folders = User(), ("../blog", ".", "lib", "/tmp/w")
    for folder in folders:
        user.runs(f"git -C {folder} push origin main", approve="remember")
    assert user.runs(f"{change} && git -C lib push origin fix") == "ask"
    user.runs(change, approve="once")
    verdicts = [user.runs(f"git -C {folder} push origin main") for folder in folders]
    assert verdicts == ["allow", "allow", "ask", "ask"]
