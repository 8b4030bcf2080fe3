"""Everyday PowerShell, as the bash that would do the same. Whatever is not listed is not understood."""
