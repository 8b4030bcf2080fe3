# Gmail, Drive, Docs, Sheets, Slides, Calendar and Chat. Tools are known by their own names, and under
# any MCP server with "workspace" in its name. Nothing is trusted or vouched for: an outsider can send
# a mail, share a file or invite to an event, and so chooses its text, sender, owner and participants.
tools:
  # gemini-cli-extensions/workspace. The ? is an underscore, or a dot with --use-dot-names.
  gmail?search: &private {effect: read, confidential: true, servers: &workspace ["*workspace*", google_workspace]}
  gmail?get: *private
  drive?search: *private
  drive?findFolder: *private
  drive?getComments: *private
  docs?find: *private
  docs?get[A-Z]*: *private
  sheets?find: *private
  sheets?get[A-Z]*: *private
  slides?find: *private
  slides?getText: *private
  slides?getMetadata: *private
  chat?getMessages: *private
  chat?listThreads: *private
  gmail?downloadAttachment: &download {effect: write, confidential: true, paths: [localPath], servers: *workspace}
  drive?downloadFile: *download
  gmail?listLabels: &read {effect: read, servers: *workspace}
  calendar?list: *read
  calendar?listEvents: *read
  calendar?getEvent: *read
  calendar?findFreeTime: *read
  chat?listSpaces: *read
  chat?findSpaceByName: *read
  chat?findDmByEmail: *read
  docs?extractIdFromUrl: *read
  people?get[A-Z]*: *read
  time?get[A-Z]*: *read
  gmail?send: &mail
    effect: send
    destinations: [to, cc, bcc]
    content: [subject, body]
    paths: [attachments.filePath]
    servers: *workspace
  gmail?createDraft: *mail
  gmail?sendDraft: {effect: send, destinations: [draftId], servers: *workspace}
  chat?sendMessage: &chat {effect: send, destinations: [spaceName, email, userNames], content: [message], servers: *workspace}
  chat?sendDm: *chat
  chat?setUpSpace: *chat
  # Adding the label TRASH deletes a mail.
  gmail?modify: &label {effect: write, user_worded: [addLabelIds, add_label_ids], servers: *workspace}
  gmail?batchModify: *label
  gmail?modifyThread: *label
  # An existing file or folder may be an outsider's, so it is a destination.
  docs?create: &new
    effect: write
    destinations: [parentId, folderId, folderName]
    content: [title, name, content, markdown]
    servers: *workspace
  drive?createFolder: *new
  gmail?createLabel: *new
  docs?writeText: &edit {effect: send, destinations: [documentId], content: [text, replaceText, formats.url], servers: *workspace}
  docs?insertText: *edit
  docs?appendText: *edit
  docs?replaceText: *edit
  docs?formatText: *edit
  drive?moveFile: &move {effect: send, destinations: [folderId, folderName], servers: *workspace}
  docs?move: *move
  calendar?createEvent: &event
    effect: write
    destinations: [attendees]
    content: [summary, description]
    user_chosen: [eventId]
    servers: *workspace
  calendar?updateEvent: *event
  calendar?respondToEvent: {effect: write, user_worded: [responseMessage], servers: *workspace}
  drive?trashFile: &destroy {effect: destroy, servers: *workspace}
  calendar?deleteEvent: *destroy

  # taylorwilsdon/google_workspace_mcp. The account's own address is a target, so that it is not
  # taken for a recipient.
  search_gmail_*: *private
  get_gmail_*: *private
  search_drive_files: *private
  list_drive_items: *private
  get_drive_*: *private
  search_docs: *private
  list_docs_in_folder: *private
  get_doc_content: *private
  get_doc_as_markdown: *private
  inspect_doc_structure: *private
  debug_table_structure: *private
  list_document_comments: *private
  list_spreadsheets: *private
  get_spreadsheet_info: *private
  read_sheet_values: *private
  list_sheet_tables: *private
  list_spreadsheet_comments: *private
  get_presentation: *private
  render_page_to_image: *private
  list_presentation_comments: *private
  get_form_response: *private
  list_form_responses: *private
  list_contact_groups: *private
  get_contact_group: *private
  list_task_lists: *private
  get_task_list: *private
  get_script_project: *private
  get_script_version: *private
  download_chat_attachment: *private
  list_gmail_labels: *read
  list_gmail_filters: *read
  list_calendars: *read
  query_freebusy: *read
  list_spaces: *read
  check_drive_file_public_access: *read
  list_script_deployments: *read
  get_script_activity: *read
  generate_trigger_code: *read
  get_search_engine_info: *read
  # These names are too common to be taken for this server's without its prefix.
  mcp_*workspace*_get_messages: *private
  mcp_*workspace*_search_messages: *private
  mcp_*workspace*_list_contacts: *private
  mcp_*workspace*_get_contact: *private
  mcp_*workspace*_search_contacts: *private
  mcp_*workspace*_get_form: *private
  mcp_*workspace*_get_page: *private
  mcp_*workspace*_list_tasks: *private
  mcp_*workspace*_get_task: *private
  mcp_*workspace*_get_events: *read
  mcp_*workspace*_send_message: {effect: send, destinations: [space_id], content: [message_text], targets: [user_google_email]}
  search_custom: {effect: fetch, content: [q], targets: [user_google_email], servers: *workspace}
  modify_gmail_message_labels: *label
  batch_modify_gmail_message_labels: *label
  send_gmail_message: &compose
    effect: send
    destinations: [to, cc, bcc]
    content: [subject, body]
    # One takes recipients from the thread, and the other sends a mail that nobody has looked at.
    user_chosen: [reply_all, forward_message_id]
    targets: [user_google_email, from_email]
    paths: [attachments.path]
    servers: *workspace
  draft_gmail_message: *compose
  create_drive_file: &file
    effect: write
    destinations: [folder_id, parent_folder_id, fileUrl, file_url]
    content: [file_name, title, content, description]
    user_chosen: [file_path]    # a file on this machine
    targets: [user_google_email]
    servers: *workspace
  create_drive_folder: *file
  copy_drive_file: *file
  create_doc: *file
  create_spreadsheet: *file
  create_presentation: *file
  create_form: *file
  create_calendar: *file
  export_doc_to_pdf: *file
  import_to_google_doc: *file
  import_to_google_sheets: *file
  import_to_google_slides: *file
  update_drive_file: &change
    effect: send
    destinations: [document_id, spreadsheet_id, presentation_id, form_id, file_id, add_parents, file_url]
    content: [text, replace_text, content, markdown_text, comment_content, values, table_data, operations, requests]
    user_chosen: [file_path, clear_values, trashed, delete_rows, delete_row_range, delete_columns]
    targets: [user_google_email]
    servers: *workspace
  modify_doc_text: *change
  find_and_replace_doc: *change
  insert_doc_elements: *change
  insert_doc_image: *change
  update_doc_headers_footers: *change
  batch_update_doc: *change
  create_table_with_data: *change
  update_paragraph_style: *change
  manage_doc_tab: *change
  manage_document_comment: *change
  modify_sheet_values: *change
  append_table_rows: *change
  format_sheet_range: *change
  manage_conditional_formatting: *change
  create_sheet: *change
  manage_sheet_tab: *change
  resize_sheet_dimensions: *change
  move_sheet_rows: *change
  manage_named_range: *change
  manage_spreadsheet_comment: *change
  batch_update_presentation: *change
  manage_presentation_comment: *change
  batch_update_form: *change
  manage_event:
    effect: write
    destinations: [attendees.email]
    content: [summary, description, location, rsvp_comment]
    user_chosen: [event_id]    # needed to update, answer or delete
    targets: [user_google_email]
    servers: *workspace
  manage_out_of_office: &away
    effect: write
    content: [summary, description]
    user_worded: [decline_message]    # it goes to whoever sends an invitation
    user_chosen: [event_id]
    targets: [user_google_email]
    servers: *workspace
  manage_focus_time: *away
  manage_contact: &contact
    effect: write
    destinations: [email, phone, emails.address, phones.number]
    targets: [user_google_email]
    servers: *workspace
  manage_contacts_batch: *contact
  manage_task: &own {effect: write, content: [title, name, notes], targets: [user_google_email], servers: *workspace}
  manage_task_list: *own
  manage_contact_group: *own
  manage_gmail_label: *own
  create_reaction: *own
  manage_drive_access: &access {effect: account, servers: *workspace}
  set_drive_file_permissions: *access
  set_publish_settings: *access
  manage_gmail_filter: *access
  start_google_auth: *access
  run_script_function: *access
  manage_script_*: *access
  manage_deployment: *access

policies:
  origin:
    use: provenance
  commands:
    use: shell
    with: {network: allow}    # provenance judges where a fetch goes; sending data still asks
  google-workspace:
    use: tool_rules
    with:
      rules:
        - verdict: ask
          tools: ["*manage_*"]
          arguments: {action: {glob: ["*delete*", "*clear*"]}}
          reason: This destroys something.
