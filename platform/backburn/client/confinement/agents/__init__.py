"""The agents inside a sandbox: their hooks, their own folders, and their place in the session tree.

`joining` joins the parts. `relay` is the API that they reach, and `persons_words` checks what they
claim that a person wrote. `hook_settings` and `client_folders` set up each coding client.
"""

from backburn.client.confinement.agents.coding_clients import ClientStart, client_start
from backburn.client.confinement.agents.joining import Agents, server_for

__all__ = ["Agents", "ClientStart", "client_start", "server_for"]
