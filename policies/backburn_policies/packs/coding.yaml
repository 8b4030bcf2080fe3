# The built-in tools of Claude Code, Codex and Gemini CLI. Reading, editing, testing and committing
# pass. Files, command output and web pages are untrusted, since anyone may have written them.
tools:
  # Claude Code. Codex reports its shell as Bash too.
  Bash: &shell {effect: write, shell: command}
  PowerShell: *shell
  Monitor: *shell
  Read: &read {effect: read, paths: [file_path]}
  Glob: &list {effect: read, paths: [path]}
  Grep: {effect: read, paths: [path, glob]}
  LS: *list
  LSP: {effect: read, paths: [filePath]}
  Write: &write {effect: write, trusted: true, paths: [file_path]}
  Edit: &edit {effect: write, paths: [file_path]}
  MultiEdit: *edit
  NotebookEdit: {effect: write, paths: [notebook_path]}
  WebFetch: {effect: fetch, destinations: [url], unsent: [prompt]}
  WebSearch: &search {effect: fetch, content: [query], web_search: true}
  Agent: &look {effect: read}    # a sub-agent's own calls are judged in the same tree
  Task: *look
  Skill: *look
  ToolSearch: *look
  BashOutput: *look
  TaskOutput: *look
  Workflow: {effect: read, paths: [scriptPath]}    # its script can only start sub-agents
  ListAgents: *look
  ReadNotifications: *look
  ListMcpResourcesTool: *look
  RefreshMcpTools: *look
  WaitForMcpServers: *look
  ReadMcpResourceTool: &resource {effect: read, paths: [uri]}
  ReadMcpResourceDirTool: *resource
  CronList: *look
  SendMessage: &tell {effect: write}    # to another agent, for which it is not a person's word
  TodoWrite: &plan {effect: write, trusted: true}
  TaskCreate: *plan
  TaskUpdate: *plan
  TaskGet: *plan
  TaskList: *plan
  TaskStop: *plan
  KillShell: *plan
  AskUserQuestion: *plan
  EnterPlanMode: *plan
  ExitPlanMode: *plan
  EnterWorktree: *plan
  ExitWorktree: *plan
  CronCreate: *plan    # the hook reports a scheduled prompt as the model's
  CronDelete: *plan
  ScheduleWakeup: *plan
  ProposeGoal: *plan
  SetGoal: *plan
  ProposeSkills: *plan
  propose_skills: *plan
  EndConversation: *plan
  TeamCreate: *plan
  TeamDelete: *plan
  ReportFindings: *plan
  StructuredOutput: *plan
  SubagentHandback: *plan
  SendUserMessage: {effect: read, trusted: true, paths: [attachments]}
  SendUserFile: {effect: read, trusted: true, paths: [files]}
  PushNotification: *plan
  ShowOnboardingRolePicker: *plan
  OfferChromeSetup: *plan
  RemoteTrigger: {effect: send}
  Artifact: {effect: send, destinations: [url], paths: [file_path, file_paths, out_dir]}
  ClaudeDesign: {effect: send}
  SendFeedback: {effect: send}
  ShareOnboardingGuide: {effect: send}
  Projects: {effect: send, paths: [local_path]}

  # Claude Code under Zed's adapter. Any server can be named acp, so no result is trusted.
  mcp__acp__Bash: *shell
  mcp__acp__Read: *read
  mcp__acp__Write: *edit
  mcp__acp__Edit: *edit
  mcp__acp__BashOutput: *look
  mcp__acp__KillShell: *tell

  # Codex. Its hooks join some tools' namespaces to their names.
  shell: *shell
  shell_command: *shell
  local_shell: *shell
  exec_command: {effect: write, shell: cmd}
  apply_patch: {effect: write, paths: [command, input, patch]}
  view_image: *list
  update_plan: *plan
  spawn_agent: &tell_with_files {effect: read, paths: [items.path]}
  wait_agent: *look
  close_agent: *plan
  send_input: *tell_with_files
  resume_agent: *look
  multi_agent_v1send_input: *tell_with_files
  multi_agent_v1wait_agent: *look
  multi_agent_v1resume_agent: *look
  multi_agent_v1close_agent: *look
  collaborationspawn_agent: *look
  collaborationfollowup_task: *tell
  collaborationsend_message: *tell
  collaborationwait_agent: *look
  collaborationlist_agents: *look
  collaborationinterrupt_agent: *look
  spawn_agents_on_csv: {effect: write, paths: [csv_path, output_csv_path]}
  report_agent_job_result: *plan
  list_agent_models: *plan
  write_stdin: {effect: write, shell: chars}
  list_mcp_resources: *look
  list_mcp_resource_templates: *look
  read_mcp_resource: *resource
  tool_search: *look
  request_user_input: *plan
  request_user_input_async: *plan
  request_permissions: *plan
  send_message_to_user_async: *plan
  create_goal: *plan
  get_goal: *plan
  update_goal: *plan
  get_context_remaining: *plan
  new_context: *plan
  clocksleep: *plan
  clockcurr_time: *plan

  # Gemini CLI
  run_shell_command: *shell
  read_file: {effect: read, paths: [file_path, absolute_path]}
  read_many_files: {effect: read, paths: [include, paths]}
  list_directory: &folder {effect: read, paths: [dir_path, path]}
  glob: *folder
  grep_search: &grep {effect: read, paths: [dir_path, path, include, include_pattern]}
  search_file_content: *grep
  write_file: *write
  replace: *edit
  web_fetch: {effect: fetch}
  google_web_search: *search
  write_todos: *plan
  save_memory: *plan
  ask_user: *plan
  update_topic: *plan
  enter_plan_mode: *plan
  exit_plan_mode: *plan
  activate_skill: *look
  invoke_agent: *look
  get_internal_docs: *look
  complete_task: *plan
  list_background_processes: *look
  read_background_output: *look
  tracker_create_task: *plan
  tracker_update_task: *plan
  tracker_add_dependency: *plan
  tracker_get_task: *look
  tracker_list_tasks: *look
  tracker_visualize: *look
  # Its browser agent. What acts on a page may send anything to that page's site.
  navigate_page: &visit {effect: fetch, destinations: [url]}
  new_page: *visit
  list_pages: *look
  select_page: *look
  wait_for: *look
  take_snapshot: &capture {effect: write, paths: [filePath]}
  take_screenshot: *capture
  analyze_screenshot: *look
  list_console_messages: *look
  get_console_message: *look
  list_network_requests: *look
  close_page: *tell
  resize_page: *tell
  hover: *tell
  click: &act {effect: send}
  click_at: *act
  drag: *act
  fill: *act
  fill_form: *act
  type_text: *act
  press_key: *act
  handle_dialog: *act
  evaluate_script: *act
  upload_file: {effect: send, paths: [filePath]}

  # Playwright's MCP server: the tools that only look at a page, and may save what they see.
  browser_snapshot: &record {effect: write, paths: [filename], servers: &playwright ["*playwright*"]}
  browser_take_screenshot: *record
  browser_console_messages: *record
  browser_network_requests: *record
  browser_wait_for: &watch {effect: read, servers: *playwright}
  browser_resize: *watch
  browser_close: *watch

policies:
  origin:
    use: provenance
    with: {read_localhost: true, remember_tools: true, remember_workflows: true}
  commands:
    use: shell
    # Provenance judges where a fetch goes. Sending data, and any other push, still ask.
    with: {network: allow, feature_push: allow}
  client_tools:
    use: tool_rules
    with:
      rules:
        - verdict: ask
          reason: This throws away a worktree's uncommitted files and unmerged commits.
          tools: [ExitWorktree]
          arguments: {discard_changes: {regex: ["(?i)^(true|1|yes)$"]}}
        - verdict: ask
          reason: This starts an agent on another machine, where its calls are not judged.
          tools: [Agent, Task]
          arguments: {isolation: {glob: [remote]}}
        - verdict: ask
          reason: This reaches a hosted service, which can publish data or run agents that are not judged.
          tools: [RemoteTrigger, Artifact, Projects, ClaudeDesign, SendFeedback, ShareOnboardingGuide]
        - verdict: ask
          reason: This sends a message to another machine, where what follows is not judged.
          tools: [SendMessage]
          arguments: {to: {regex: ['(?i)^\s*(bridge:|[a-z]+://|session_|cse_)']}}
        - verdict: ask
          reason: This runs a script in the page, which can send anything anywhere.
          tools: [navigate_page, new_page]
          arguments: {initScript: {regex: ['\S']}}
        - verdict: ask
          reason: This opens a WebSocket.
          tools: [Monitor]
          arguments: {ws.url: {glob: ["*"]}}
        - verdict: ask
          reason: This may have an MCP server fetch a web address.
          tools: [ReadMcpResourceTool, ReadMcpResourceDirTool, read_mcp_resource]
          arguments: {uri: {regex: ['(?i)(https?|wss?|ftp)://']}}
