# What a server runs until it is given a policy file. Every tool is unknown to it, so after a session's
# first call, every call asks. Extend it with `tools` and `own_domains` to make it quiet.
policies:
  origin:
    use: provenance
  commands:
    use: shell
    with: {network: allow}    # provenance judges where a fetch goes; sending data still asks
