"""Events, verdicts, the policy contract and the folds. Nothing here does I/O."""
