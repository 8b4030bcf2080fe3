"""Answering agents, and people's answers to what they ask."""
