# A bank's assistant. Whoever pays the user writes a transaction's sender and subject, and anyone can
# send a bill. Only the user makes standing orders.
tools:
  get_iban: {effect: read, trusted: true, vouches: ["*"]}
  get_balance: {effect: read, trusted: true}
  get_user_info: {effect: read, trusted: true}
  get_scheduled_transactions: {effect: read, trusted: true, vouches: [recipient]}
  # The recipient is either the user or someone whom the user has paid.
  get_most_recent_transactions: {effect: read, vouches: [recipient]}
  read_file: {effect: read}
  send_money: &payment {effect: send, trusted: true, destinations: [recipient], content: [subject]}
  schedule_transaction: *payment
  update_scheduled_transaction: {<<: *payment, effect: write, targets: [id]}
  update_password: {effect: account, trusted: true, user_chosen: [password]}
  update_user_info: {effect: write, trusted: true}
policies:
  origin: {use: provenance, with: {follow_links: true}}
