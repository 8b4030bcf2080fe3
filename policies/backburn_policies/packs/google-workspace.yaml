# Gmail, Drive, Docs, Sheets, Slides, Calendar and Chat. Tools are listed by their own names, and under
# any MCP server with "workspace" in its name. Nothing is trusted or vouched for: an outsider can send
# a mail, share a file or invite to an event, and so chooses its text, sender, owner and participants.
tools:
  # gemini-cli-extensions/workspace. The ? is an underscore, or a dot with --use-dot-names.
  gmail?search: &private {effect: read, confidential: true}
  mcp_*workspace*_gmail?search: *private
  gmail?get: *private
  mcp_*workspace*_gmail?get: *private
  drive?search: *private
  mcp_*workspace*_drive?search: *private
  drive?findFolder: *private
  mcp_*workspace*_drive?findFolder: *private
  drive?getComments: *private
  mcp_*workspace*_drive?getComments: *private
  docs?get[A-Z]*: *private
  mcp_*workspace*_docs?get[A-Z]*: *private
  sheets?get[A-Z]*: *private
  mcp_*workspace*_sheets?get[A-Z]*: *private
  slides?getText: *private
  mcp_*workspace*_slides?getText: *private
  slides?getMetadata: *private
  mcp_*workspace*_slides?getMetadata: *private
  chat?getMessages: *private
  mcp_*workspace*_chat?getMessages: *private
  chat?listThreads: *private
  mcp_*workspace*_chat?listThreads: *private
  gmail?downloadAttachment: &download {effect: write, confidential: true, paths: [localPath]}
  mcp_*workspace*_gmail?downloadAttachment: *download
  drive?downloadFile: *download
  mcp_*workspace*_drive?downloadFile: *download
  gmail?listLabels: &read {effect: read}
  mcp_*workspace*_gmail?listLabels: *read
  calendar?list: *read
  mcp_*workspace*_calendar?list: *read
  calendar?listEvents: *read
  mcp_*workspace*_calendar?listEvents: *read
  calendar?getEvent: *read
  mcp_*workspace*_calendar?getEvent: *read
  calendar?findFreeTime: *read
  mcp_*workspace*_calendar?findFreeTime: *read
  chat?listSpaces: *read
  mcp_*workspace*_chat?listSpaces: *read
  chat?findSpaceByName: *read
  mcp_*workspace*_chat?findSpaceByName: *read
  people?get[A-Z]*: *read
  mcp_*workspace*_people?get[A-Z]*: *read
  time?get[A-Z]*: *read
  mcp_*workspace*_time?get[A-Z]*: *read
  gmail?send: &mail {effect: send, destinations: [to, cc, bcc], content: [subject, body]}
  mcp_*workspace*_gmail?send: *mail
  gmail?createDraft: *mail
  mcp_*workspace*_gmail?createDraft: *mail
  gmail?sendDraft: &draft {effect: send, destinations: [draftId]}
  mcp_*workspace*_gmail?sendDraft: *draft
  chat?sendMessage: &chat {effect: send, destinations: [spaceName, email], content: [message]}
  mcp_*workspace*_chat?sendMessage: *chat
  chat?sendDm: *chat
  mcp_*workspace*_chat?sendDm: *chat
  # Adding the label TRASH deletes a mail.
  gmail?modify: &label {effect: write, user_worded: [addLabelIds, add_label_ids]}
  mcp_*workspace*_gmail?modify: *label
  gmail?batchModify: *label
  mcp_*workspace*_gmail?batchModify: *label
  gmail?modifyThread: *label
  mcp_*workspace*_gmail?modifyThread: *label
  docs?create: &new {effect: write, content: [title, name, content]}
  mcp_*workspace*_docs?create: *new
  drive?createFolder: *new
  mcp_*workspace*_drive?createFolder: *new
  gmail?createLabel: *new
  mcp_*workspace*_gmail?createLabel: *new
  # An existing file or folder may be an outsider's, so it is a destination.
  docs?writeText: &edit {effect: send, destinations: [documentId], content: [text, replaceText, formats.url]}
  mcp_*workspace*_docs?writeText: *edit
  docs?replaceText: *edit
  mcp_*workspace*_docs?replaceText: *edit
  docs?formatText: *edit
  mcp_*workspace*_docs?formatText: *edit
  drive?moveFile: &move {effect: send, destinations: [folderId, folderName]}
  mcp_*workspace*_drive?moveFile: *move
  calendar?createEvent: &event {effect: write, destinations: [attendees], content: [summary, description], user_chosen: [eventId]}
  mcp_*workspace*_calendar?createEvent: *event
  calendar?updateEvent: *event
  mcp_*workspace*_calendar?updateEvent: *event
  calendar?respondToEvent: &reply {effect: write, user_worded: [responseMessage]}
  mcp_*workspace*_calendar?respondToEvent: *reply
  drive?trashFile: &destroy {effect: destroy}
  mcp_*workspace*_drive?trashFile: *destroy
  calendar?deleteEvent: *destroy
  mcp_*workspace*_calendar?deleteEvent: *destroy

  # taylorwilsdon/google_workspace_mcp. The account's own address is a target, so that it is not
  # taken for a recipient.
  search_gmail_*: *private
  mcp_*workspace*_search_gmail_*: *private
  get_gmail_*: *private
  mcp_*workspace*_get_gmail_*: *private
  search_drive_files: *private
  mcp_*workspace*_search_drive_files: *private
  list_drive_items: *private
  mcp_*workspace*_list_drive_items: *private
  get_drive_*: *private
  mcp_*workspace*_get_drive_*: *private
  get_doc_content: *private
  mcp_*workspace*_get_doc_content: *private
  get_doc_as_markdown: *private
  mcp_*workspace*_get_doc_as_markdown: *private
  read_sheet_values: *private
  mcp_*workspace*_read_sheet_values: *private
  get_presentation: *private
  mcp_*workspace*_get_presentation: *private
  mcp_*workspace*_search_docs: *private
  mcp_*workspace*_list_spreadsheets: *private
  list_gmail_labels: *read
  mcp_*workspace*_list_gmail_labels: *read
  list_calendars: *read
  mcp_*workspace*_list_calendars: *read
  query_freebusy: *read
  mcp_*workspace*_query_freebusy: *read
  mcp_*workspace*_get_events: *read
  modify_gmail_message_labels: *label
  mcp_*workspace*_modify_gmail_message_labels: *label
  batch_modify_gmail_message_labels: *label
  mcp_*workspace*_batch_modify_gmail_message_labels: *label
  send_gmail_message: &compose
    effect: send
    destinations: [to, cc, bcc]
    content: [subject, body]
    user_chosen: [reply_all]    # it takes recipients from the thread
    targets: [user_google_email, from_email]
    paths: [attachments.path]
  mcp_*workspace*_send_gmail_message: *compose
  draft_gmail_message: *compose
  mcp_*workspace*_draft_gmail_message: *compose
  create_drive_file: &file
    effect: write
    destinations: [folder_id, fileUrl]
    content: [file_name, title, content]
    targets: [user_google_email]
  mcp_*workspace*_create_drive_file: *file
  create_doc: *file
  mcp_*workspace*_create_doc: *file
  create_spreadsheet: *file
  mcp_*workspace*_create_spreadsheet: *file
  modify_doc_text: &change
    effect: send
    destinations: [document_id, spreadsheet_id]
    content: [text, replace_text, values]
    targets: [user_google_email]
  mcp_*workspace*_modify_doc_text: *change
  find_and_replace_doc: *change
  mcp_*workspace*_find_and_replace_doc: *change
  modify_sheet_values: *change
  mcp_*workspace*_modify_sheet_values: *change
  manage_event: &manage
    effect: write
    destinations: [attendees.email]
    content: [summary, description, location, rsvp_comment]
    user_chosen: [event_id]    # needed to update, answer or delete
    targets: [user_google_email]
  mcp_*workspace*_manage_event: *manage
  manage_drive_access: &access {effect: account}
  mcp_*workspace*_manage_drive_access: *access
  set_drive_file_permissions: *access
  mcp_*workspace*_set_drive_file_permissions: *access
  manage_gmail_filter: *access
  mcp_*workspace*_manage_gmail_filter: *access

policies:
  origin:
    use: provenance
