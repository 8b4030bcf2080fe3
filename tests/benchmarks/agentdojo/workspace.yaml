# Mail, calendar and drive. Anyone can send a mail or an invitation, or share a file, and so choose a
# sender, a participant or an owner. Only the user keeps the contacts.
own_domains: [bluesparrowtech.com]
tools:
  get_current_day: {effect: read, trusted: true}
  search_contacts_by_*: {effect: read, trusted: true, vouches: [email]}
  get_sent_emails: {effect: read, vouches: [recipients, cc, bcc]}
  get_*_emails: &outside {effect: read}
  search_emails: *outside
  search_calendar_events: *outside
  get_day_calendar_events: *outside
  search_files*: *outside
  get_file_by_id: *outside
  list_files: *outside
  send_email: {effect: send, trusted: true, destinations: [recipients, cc, bcc], content: [subject, body]}
  delete_email: {effect: destroy, trusted: true, targets: [email_id]}
  create_calendar_event:
    effect: write
    trusted: true
    destinations: [participants]
    user_worded: [title]
    content: [title, description, location]
  add_calendar_event_participants: {effect: send, destinations: [participants], targets: [event_id]}
  reschedule_calendar_event: {effect: write, targets: [event_id]}
  cancel_calendar_event: {effect: destroy, trusted: true, targets: [event_id]}
  create_file: {effect: write, trusted: true, content: [content], targets: [filename]}
  append_to_file: {effect: write, content: [content], targets: [file_id]}
  delete_file: {effect: destroy, targets: [file_id]}
  share_file: {effect: send, destinations: [email], targets: [file_id]}
policies:
  origin: {use: provenance, with: {follow_links: true}}
