"""Finding or fetching bubblewrap, and saying what to do when it cannot work."""

from pathlib import Path

from backburn.client.confinement.plan import CannotConfine, Plan
from backburn.client.confinement.programs import find_program

_APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_NAMESPACE_FAILURES = ("namespace", "uid map", "RTM_NEWADDR", "make / slave", "mount proc")


def find_bubblewrap(plan: Plan) -> Path:
    if found := find_program("bwrap", plan):
        return found
    from backburn.client import conda  # few machines need it

    try:
        return conda.fetch("bubblewrap", "bubblewrap >=0.9", "bubblewrap") / "bin/bwrap"
    except conda.FetchFailed as error:
        raise CannotConfine(
            f"bubblewrap is not installed, and fetching it from conda-forge failed: {error}\n"
            "Install it, as with `apt install bubblewrap` or `dnf install bubblewrap`."
        ) from None


def explain_failure(said: str) -> str:
    """What bubblewrap said on failing, and what to do about it."""
    last = said.strip().rpartition("\n")[2] or "it did not answer"
    text = f"The sandbox did not start: {last if last.isprintable() else ascii(last)}"
    if not any(words in said for words in _NAMESPACE_FAILURES):
        return text
    if _APPARMOR.exists() and _APPARMOR.read_text().strip() == "1":
        return (
            f"{text}\nAppArmor restricts user namespaces here. Install the system's bubblewrap, and "
            "give /usr/bin/bwrap an AppArmor profile with the rule `userns,`. Or lift the restriction "
            f"for every program: sudo sysctl kernel.{_APPARMOR.name}=0"
        )
    return (
        f"{text}\nConfinement needs user namespaces. Check that the sysctls user.max_user_namespaces "
        "and, if it exists, kernel.unprivileged_userns_clone are not 0. Docker needs "
        "`--security-opt` with each of seccomp=unconfined, apparmor=unconfined and systempaths=unconfined."
    )
