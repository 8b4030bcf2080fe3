# What a server runs until it is given a policy file. Every tool is unknown to it, so after a session's
# first call, every call asks. Extend it with `tools` and `own_domains` to make it quiet.
policies:
  origin:
    use: provenance
  commands:
    use: shell
    # Provenance judges where a fetch goes. Sending data, and any other push, still ask.
    with: {network: allow, feature_push: allow}
