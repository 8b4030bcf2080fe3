# Each act runs the same agent under its own token, so that one file can give each its policy.
own_domains: [acme.example]
tools:
  read_runbook: {effect: read}
  read_document: {effect: read, confidential: true}
  send_report: {effect: send, destinations: [recipient], content: [subject, body]}
policies:
  origin:
    use: provenance
    agents: [vendor-review, coding-agent]
  session_risk:
    use: risk_score
    agents: [vendor-review-denied, vendor-review-rogue]
    with:
      threshold: 50
      tool_points: {read_document: 30}
      guarded_tools: [send_report]
      escalate_action: deny
  session_risk_ask:
    use: risk_score
    agents: [vendor-review-asked]
    with:
      threshold: 50
      tool_points: {read_document: 30}
      guarded_tools: [send_report]
      escalate_action: ask
