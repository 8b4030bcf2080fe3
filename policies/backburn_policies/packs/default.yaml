# What a server runs until it is given a policy file. Every tool is unknown to it, so once a session
# has made one call, a later call asks unless the user named everywhere that it goes. Extend it with
# `tools` and `own_domains` to make it quiet.
policies:
  origin:
    use: provenance
