"""From a policy file to running policies, their isolation and their scenarios. No database."""
