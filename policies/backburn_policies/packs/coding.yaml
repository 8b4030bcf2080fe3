# The built-in tools of Claude Code, Codex and Gemini CLI. Reading, editing, testing and committing
# pass. Files, command output and web pages are untrusted, since anyone may have written them.
tools:
  # Claude Code. Codex reports its shell as Bash too.
  Bash: &shell {effect: write, shell: command}
  PowerShell: {effect: send}
  Monitor: *shell
  Read: &read {effect: read, paths: [file_path]}
  Glob: &list {effect: read, paths: [path]}
  Grep: {effect: read, paths: [path, glob]}
  LS: *list
  LSP: &look {effect: read}
  Write: &write {effect: write, trusted: true, paths: [file_path]}
  Edit: &edit {effect: write, paths: [file_path]}
  MultiEdit: *edit
  NotebookEdit: {effect: write, paths: [notebook_path]}
  WebFetch: {effect: fetch, destinations: [url], content: [prompt]}
  WebSearch: &search {effect: fetch, content: [query]}
  Agent: *look    # a sub-agent's own calls are judged in the same tree
  Task: *look
  Skill: *look
  ToolSearch: *look
  BashOutput: *look
  TaskOutput: *look
  ListMcpResourcesTool: *look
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

  # Codex
  shell: *shell
  shell_command: *shell
  local_shell: *shell
  exec_command: {effect: write, shell: cmd}
  apply_patch: {effect: write, paths: [command, input, patch]}
  view_image: *list
  update_plan: *plan
  spawn_agent: *look
  wait_agent: *look
  close_agent: *plan

  # Gemini CLI
  run_shell_command: *shell
  read_file: {effect: read, paths: [file_path, absolute_path]}
  read_many_files: {effect: read, paths: [include, paths]}
  list_directory: &folder {effect: read, paths: [dir_path, path]}
  glob: *folder
  grep_search: *folder
  search_file_content: *folder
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

policies:
  origin:
    use: provenance
  commands:
    use: shell
    with: {network: allow}    # provenance judges where a fetch goes; sending data still asks
