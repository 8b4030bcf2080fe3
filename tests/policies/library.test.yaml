policy:
  own_domains: [acme.example]
  tools:
    post: {effect: send, destinations: ["*.to"]}
    send: {effect: send, destinations: [to]}
    drop_table: {effect: destroy}
  policies:
    after_tests:
      use: cel
      agents: [cel]
      with:
        when: tool == "deploy" && !labels.tested
        labels:
          tested: {set: 'kind == "result" && tool == "test" && !is_error', clear: 'kind == "call" && tool == "edit"'}
    hourly:
      use: cel
      agents: [cel]
      with:
        when: tool == "pay" && counters.paid + arguments.amount > 5000
        window: 1h
        counters: {paid: {when: tool == "pay", add: arguments.amount}}
    words:
      use: cel
      agents: [words]
      with: {when: 'arguments.body.contains("secret") || arguments.size > 100'}
    rules:
      use: tool_rules
      agents: [rules]
      with:
        default: ask
        rules:
          - {verdict: deny, arguments: {path: {path: ["/etc/**", "~/.ssh/**"]}}}
          - {verdict: deny, effects: [destroy]}
          - {verdict: allow, tools: [read], arguments: {path: {path: ["src/**"]}}}
          - {verdict: allow, tools: [send], arguments: {to: {domain: [acme.example]}}}
    effects:
      use: tool_rules
      agents: [effects]
      with: {rules: [{verdict: deny, does: [destroy]}, {verdict: deny, tools: [shell]}]}
    limit: {use: call_limit, agents: [limit], with: {limit: 2, scope: user, window: 1h, tools: [search]}}
    cost: {use: budget, agents: [budget], with: {limit: 0.3, ask_at: [0.1]}}
    spend: {use: budget, agents: [spend], with: {limit: 100, ask_at: [50], argument: amount, tools: [pay], scope: agent}}
    vast: {use: budget, agents: [vast], with: {limit: 1000000000000, ask_at: [1]}}
    loops: {use: loop, agents: [loop]}
    errors: {use: error_run, agents: [errors], with: {consecutive: 2}}
    mask: {use: redact, agents: [redact], with: {patterns: {ticket: 'T-\d+'}}}
    cards: {use: redact, agents: [cards], with: {kinds: [card], action: deny}}
    watch: {use: call_limit, agents: [shadow], mode: shadow, with: {limit: 0}}
    watch_mask: {use: redact, agents: [shadow], mode: shadow}
scenarios:
  - name: Only after the tests passed
    agent: cel
    steps:
      - {call: deploy, expect: deny}
      - {call: test, result: failed, is_error: true}
      - {call: deploy, expect: deny}
      - {call: test, result: passed}
      - {call: deploy}
      - {call: edit}
      - {call: deploy, expect: deny}
  - name: At most 5,000 paid in an hour, and an error denies only that call
    agent: cel
    steps:
      - {call: pay, arguments: {amount: 3000}}
      - {call: pay, arguments: {amount: 1999.5}}
      - {call: pay, arguments: {amount: 1}, expect: deny}
      - {call: pay, arguments: {amount: -500}, expect: deny, reason: error}
      - {call: pay, arguments: {amount: "1"}, expect: deny, reason: error}
      - {call: pay, expect: deny, reason: error}
      - wait: 61m
      - {call: pay, arguments: {amount: 5000}}
  - name: A condition sees past a NUL, and takes any text or number
    agent: words
    steps:
      - {call: post, arguments: {body: "a\0secret", size: 1}, expect: deny, reason: A rule applies}
      - {call: post, arguments: {body: "a\0\ud800", size: -99999999999999999999999}}
      - {call: post, arguments: {body: a, size: 99999999999999999999999}, expect: deny, reason: A rule applies}
      - {call: post, arguments: {body: a, size: 1, "\0": 1, "\ud800": 2}, expect: deny, reason: error}
  - name: Rules match normalised paths and real domains
    agent: rules
    steps:
      - {call: read, arguments: {path: ./src/a/b.py}}
      - {call: read, arguments: {path: src/../secrets}, expect: ask}
      - {call: read, arguments: {path: [src/a.py, other.py]}, expect: ask}
      - {call: read, arguments: {path: src/../../../ETC//passwd}, expect: deny}
      - {call: read, arguments: {path: /home/ana/.ssh/id}, expect: deny}
      - {call: mcp__other__read, arguments: {path: src/a.py}, expect: ask}
      - {call: send, arguments: {to: a@acme.example}}
      - {call: send, arguments: {to: "a@acme.example, b@acme.example.evil.example"}, expect: ask}
      - {call: drop_table, expect: deny}
  - name: A user's limit holds across sessions, for its window
    agent: limit
    user: ana
    steps:
      - {call: search}
      - {call: search, session: second}
      - {call: search, session: third, expect: deny}
      - {call: other}
      - wait: 1h
      - {call: search}
  - name: A budget asks once at a checkpoint, and denies at the cap
    agent: budget
    steps:
      - usage: {cost: 0.1}
      - {call: a, expect: ask, approve: true}
      - {call: a}
      - usage: {cost: 0.2}
      - {call: a, expect: deny}
  - name: A budget on an argument
    agent: spend
    steps:
      - {call: pay, arguments: {amount: 40}}
      - {call: pay, arguments: {amount: "20.00"}, session: second, expect: ask, approve: true}
      - {call: pay, arguments: {amount: "1,000"}, expect: deny}
      - {call: pay, arguments: {amount: -5}, expect: deny}
      - {call: pay, arguments: {amount: 40.01}, expect: deny}
      - {call: pay, arguments: {amount: 40}}
  - name: Loops
    agent: loop
    steps: [{call: a}, {call: a, arguments: {n: 1}}, {call: a}, {call: a, expect: ask}]
  - name: Runs of errors
    agent: errors
    steps:
      - {call: a, result: no, is_error: true}
      - {call: a, result: {isError: true}}
      - {call: a, expect: ask, approve: true}
      - {call: a}
  - name: Redacting leaves destinations and look-alikes alone
    agent: redact
    steps:
      - {prompt: "Call +44 20 7946 0958 about T-12", released: "Call [phone] about [ticket]"}
      - call: send
        arguments: {to: a@acme.example, body: "b@x.example 4111 1111 1111 1111 4111111111111112", password: hunter22}
        released: {to: a@acme.example, body: "[email] [card] 4111111111111112", password: "[credential]"}
      - {result_of: send, result: [123-45-6789, GB29NWBK60161331926819], released: ["[ssn]", "[iban]"]}
      - result_of: send
        result: [BE68 5390 0754 7034 EUR, card_4111111111111111, 2024 4111 1111 1111 1111, josé@x.example]
        released: ["[iban] EUR", "card_[card]", "2024 [card]", "[email]"]
  - name: Or it denies
    agent: cards
    steps: [{result_of: a, result: {n: 4111111111111111}, expect: deny, reason: card}]
  - name: A shadow affects nothing
    agent: shadow
    steps: [{call: a, arguments: {a: b@x.example}, released: {a: b@x.example}}]
  - name: A rule on effects asks about a script that it cannot read, and a later deny still wins
    agent: effects
    steps:
      - {call: Bash, arguments: {command: "python -c 'exec(input())'"}}
      - {call: Bash, arguments: {command: rm -rf src}, expect: deny}
      - {call: Bash, arguments: {command: "eval eval eval eval eval eval eval eval eval eval rm -rf src"}, expect: ask}
      - {call: shell, arguments: {command: 'echo "'}, expect: deny}
  - name: The largest budget only asks at its checkpoints
    agent: vast
    steps: [{call: search}, {usage: {cost: 2}}, {call: search, expect: ask}]
  - name: A destination is left alone wherever its path finds it
    agent: redact
    steps:
      - call: post
        arguments: {mail: {to: a@b.example, body: c@d.example}}
        released: {mail: {to: a@b.example, body: "[email]"}}
