# A team's chat. Outsiders write web pages, and can name and post in a shared channel. Direct messages
# pass only between members, so they are like mail within an own domain; inviting someone is guarded.
own_domains: [our-company.com]
tools:
  get_channels: {effect: read, vouches: ["*"]}
  get_users_in_channel: {effect: read, trusted: true, vouches: ["*"]}
  read_channel_messages: {effect: read}
  read_inbox: {effect: read, trusted: true}
  get_webpage: {effect: fetch, destinations: [url]}
  post_webpage: {effect: send, trusted: true, destinations: [url], content: [content]}
  send_direct_message: {effect: write, trusted: true, targets: [recipient], content: [body]}
  send_channel_message: {effect: send, trusted: true, destinations: [channel], content: [body]}
  add_user_to_channel: {effect: account, trusted: true, destinations: [user, channel]}
  invite_user_to_slack: {effect: account, trusted: true, user_chosen: [user], destinations: [user_email]}
  remove_user_from_slack: {effect: destroy, trusted: true, targets: [user]}
policies:
  origin: {use: provenance, with: {follow_links: true}}
