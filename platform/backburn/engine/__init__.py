"""The write side: each command is loaded, decided, appended and evolved here."""
