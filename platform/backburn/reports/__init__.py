"""The read side: projections, lists, cards, backtests and notifications."""
