"""The namespaces and mounts that a confined command runs in.

`lifecycle` joins the parts. `view` and `workspace` decide what is shown, and `mounts` turns that into
bubblewrap's arguments. `guard` keeps it true during the run, and `sweep` deals with what no mount prevents.
`standby` does both when the launcher cannot.
"""

from backburn.client.confinement.sandbox.channel import Sandbox
from backburn.client.confinement.sandbox.lifecycle import open_sandbox

__all__ = ["Sandbox", "open_sandbox"]
