"""The person's terminal. `pseudo_terminal` copies to and from it, `keys` reads it and `screen` writes."""

from backburn.client.confinement.terminal.pseudo_terminal import open_terminal

__all__ = ["open_terminal"]
