"""The domain: events, states, the decider and the policy contract. No I/O, and no clock."""
