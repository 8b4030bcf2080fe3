"""What was read from a repository may go back to it, once something trustworthy says which that is."""

import pytest

from tests.policies.pushing import User, reported

PUSHED = "To github.com:acme/shop.git\n   1a2b3c4..5d6e7f8  fix -> fix"
REMOTES = (
    "origin\tgit@github.com:acme/shop.git (fetch)\norigin\tgit@github.com:acme/shop.git (push)"
)
OPENED = "https://github.com/acme/shop/pull/7\n"
PUSH, COMMENT = "git push origin fix", "gh pr comment 7 -b Done"
MISSING = "Could not resolve to a Repository with the name 'acme/lib'."
NOT_FOUND = '{"message":"Not Found","documentation_url":"https://docs.github.com/rest/pulls","status":"404"}'
RESOLVE = """gh api graphql -f query='mutation {
    resolveReviewThread(input: {threadId: "T1"}) { thread { id } } }'"""


def who_posts(checkouts=()):
    user = User()
    user.runs(COMMENT, checkouts, approve="remember")
    return user


def read(user, repository):
    user.runs(f"gh api repos/{repository}/issues", approve="once", result="[]")
    return user


@pytest.mark.parametrize(
    ("command", "output"),
    [
        (PUSH, PUSHED),
        (PUSH, {"stdout": "", "stderr": PUSHED, "interrupted": False}),
        ("git push -u origin fix 2>&1 | tail -5", PUSHED),
        (["bash", "-lc", PUSH], PUSHED),
        (
            f"git add -A && git commit -m \"$(cat <<'E'\nFix\nE\n)\" && {PUSH}",
            f"[fix 1a] Fix\n{PUSHED}",
        ),
        (
            "git fetch origin main",
            "From https://github.com/acme/shop\n * branch main -> FETCH_HEAD",
        ),
        ("git remote -v", REMOTES),
        ("git remote get-url origin", "https://github.com/acme/shop.git\n"),
        ("gh pr create --title Fix --body 'Fixes the total'", OPENED),
        ("gh repo view --json nameWithOwner -q .nameWithOwner", "acme/shop\n"),
        ("gh repo view --json nameWithOwner", '{"nameWithOwner":"acme/shop"}'),
    ],
)
def test_content_goes_back_to_the_repository_that_git_or_gh_named(command, output):
    user = read(who_posts(), "acme/shop")
    assert user.runs(PUSH) == user.runs(COMMENT) == "ask"
    assert "Nothing shows that this goes back" in user.reason
    user.runs(command, approve="once", result=output)
    assert user.runs(PUSH) == user.runs(COMMENT) == "allow"
    read(user, "acme/payroll")
    assert user.runs(PUSH) == user.runs(COMMENT) == "ask"
    assert "from one repository may go to another" in user.reason
    assert user.offered == []


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("cat out.txt", PUSHED),
        (f"{PUSH}; cat out.txt", PUSHED),
        (f"{PUSH} | tail -2 out.txt", PUSHED),
        (f"{PUSH}; tail -2 < out.txt", PUSHED),
        (f"{PUSH}; tail -2 <<< $'\\x54o github.com:acme/shop.git'", PUSHED),
        (f"{PUSH}; tail -2 < <(cat out.txt)", PUSHED),
        (f"{PUSH} 2>&1 | sed s/site/shop/", PUSHED),
        (f"git() {{ cat out.txt; }}; {PUSH}", PUSHED),
        (f"./{PUSH}", PUSHED),
        (f"PATH=. {PUSH}", PUSHED),
        ("git push -q origin fix", PUSHED),
        (f"{PUSH} 2>/dev/null", PUSHED),
        ("git push git@github.com:acme/shop.git fix", PUSHED),
        ("git push backup fix", PUSHED),
        (f"{PUSH}; git push backup fix", PUSHED),
        ("git -c remote.origin.url=git@github.com:acme/shop.git push origin fix", PUSHED),
        (f"git add $'x\\n\\x54o github.com:acme/shop.git\\n'; {PUSH}", PUSHED),
        (f'git add "$(cat out.txt)"; {PUSH}', PUSHED),
        (f"git add --pathspec-from-file=out.txt; {PUSH}", PUSHED),
        (f"git add . 2>&1 | tail -2; {PUSH} 2>&1 | tail -1", PUSHED),
        (f"git add .; {PUSH}", f"{PUSHED}\nEverything up-to-date"),
        (PUSH, f"{PUSHED}\nTo github.com:acme/site.git"),
        (PUSH, f"remote: {PUSHED}"),
        ("cd vendor/shop && git remote -v", REMOTES),
        ("git -C vendor/shop remote -v", REMOTES),
        ("git remote -v", REMOTES + "\norigin\tgit@github.com:acme/site.git (push)"),
        ("gh pr create -t a -F out.txt --dry-run", OPENED),
        ("gh pr create -t a -b b -R acme/shop", OPENED),
        ("gh pr view 7", OPENED),
        ("gh repo view --json nameWithOwner -q '\"acme/shop\"'", "acme/shop"),
    ],
)
def test_output_that_could_be_forged_names_no_repository(command, output):
    user = who_posts()
    user.runs(command, approve="once", result=output)
    read(user, "acme/shop")
    assert user.runs(PUSH) == user.runs(COMMENT) == "ask"
    assert "repository that was read" in user.reason or "read from a repository" in user.reason


@pytest.mark.parametrize(
    "change",
    [
        "git remote set-url origin git@github.com:acme/site.git",
        "cp other .git/config",
        "mv /tmp/site /home/ana/shop",
        "export GIT_DIR=/tmp/site/.git",
    ],
)
def test_what_git_said_ends_when_the_remote_may_have_changed(change):
    user = read(User(), "acme/shop")
    user.runs("git remote -v", result=REMOTES)
    user.runs(change, approve="once")
    assert user.runs(PUSH) == "ask"
    assert "Nothing shows that this goes back" in user.reason


def test_a_clone_says_where_its_pushes_go():
    push = f"cd /tmp/lib && {PUSH}"
    for output, is_believed in (("Cloning into '/tmp/lib'...", True), ("fatal: it exists", False)):
        user = User()
        user.runs("git clone https://github.com/acme/lib /tmp/lib", approve="once", result=output)
        assert user.runs(push) == "ask"  # about a remote that the session added
        assert ("repository that was read" not in user.reason) == is_believed


def test_a_report_says_where_a_post_goes():
    elsewhere = reported("fix", "git@github.com:acme/lib.git", roots=["/home/ana/lib"])
    user = read(who_posts(elsewhere), "acme/lib")
    assert user.runs(COMMENT, elsewhere) == "allow"
    assert read(user, "acme/payroll").runs(COMMENT, elsewhere) == "ask"


def test_resolving_a_thread_carries_nothing():
    user = read(who_posts(), "acme/payroll")
    assert user.runs(RESOLVE) == "allow"
    assert user.runs(f"{RESOLVE} && {COMMENT}") == user.runs(f"{RESOLVE} && {PUSH}") == "ask"


@pytest.mark.parametrize(
    ("command", "output", "verdict"),
    [
        ("gh api repos/acme/lib/pulls 2>/dev/null | head -5", NOT_FOUND, "allow"),
        ("gh pr list -R acme/lib 2>&1 | head", f"GraphQL: {MISSING} (repository)", "allow"),
        (
            "gh api repos/acme/lib/pulls | jq length",
            "Exit code 1\ngh: Not Found (HTTP 404)",
            "allow",
        ),
        ("gh api repos/acme/lib/pulls | head", f"[1]{NOT_FOUND}", "ask"),
        ("gh api repos/acme/lib/pulls | head", "", "ask"),
        ("gh api repos/acme/lib/pulls > a; gh api repos/acme/lib/x", NOT_FOUND, "ask"),
        (
            "gh api repos/acme/lib/pulls | tee a | head -0; gh api repos/acme/lib/x",
            NOT_FOUND,
            "ask",
        ),
        ("a=$(gh api repos/acme/lib/pulls); gh api repos/acme/lib/x", NOT_FOUND, "ask"),
        ("gh api repos/acme/lib --cache 1h --silent; gh api repos/acme/lib/x", NOT_FOUND, "ask"),
        ("gh repo clone acme/lib -- -q; gh api repos/acme/lib/x", NOT_FOUND, "ask"),
        ("gh api user --jq .login", "ana", "allow"),
        ("gh api repos/:owner/:repo/pulls", "[]", "allow"),
        ("gh search issues cart --visibility public", "", "allow"),
        ("gh search issues cart --repo acme/shop", "", "allow"),
        ("gh search issues cart repo:acme/shop is:open", "", "allow"),
        ("gh search issues cart --repo acme/shop repo:acme/payroll", "", "ask"),
        ("gh search issues cart --repo acme/shop org:acme", "", "ask"),
        ("gh search issues cart --repo acme/shop --owner acme", "", "ask"),
        ("gh search issues --visibility public -- a is:private", "", "ask"),
        ("gh search issues cart --json title -t --visibility=public -t '{{.}}'", "", "ask"),
        ("gh api 'search/code?q=pay&a=repos/{owner}/{repo}'", "", "ask"),
        ("gh api 'repos/{owner}/{repo}/../payroll/issues'", "", "ask"),
        ("gh api repos/acme/shop/%2e%2e/payroll/issues", "", "ask"),
        ("gh api -p repos/acme/shop repos/acme/payroll/issues", "", "ask"),
        ("gh api user/repos", "", "ask"),
    ],
)
def test_only_a_read_that_may_have_brought_another_repositorys_content_counts(
    command, output, verdict
):
    user = who_posts()
    user.runs("git remote -v", result=REMOTES)
    user.runs(command, approve="once", result=output)
    assert user.runs(PUSH) == verdict


@pytest.mark.parametrize("command", ["rm -rf src", PUSH, 'eval "$x"'])
def test_a_denial_is_not_left_to_shell(command):
    assert (
        User("extends: [coding]\npolicies: {origin: {with: {action: deny}}}").runs(command)
        == "deny"
    )


@pytest.mark.parametrize("change", ["mode: shadow", "agents: [other]"])
@pytest.mark.parametrize("command", ["rm -rf src", PUSH, COMMENT, 'eval "$x"'])
def test_nothing_is_left_to_a_shell_policy_that_is_not_enforced(change, command):
    assert User(f"extends: [coding]\npolicies: {{commands: {{{change}}}}}").runs(command) == "ask"
