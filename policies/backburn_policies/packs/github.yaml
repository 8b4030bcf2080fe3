# GitHub's MCP server, `git` and `gh`. Tools are listed by their own names, and under any MCP server
# with "github" in its name. Every result is untrusted: anyone can write an issue, a file or a log.
tools:
  # As in the coding pack
  Bash: &shell {effect: write, shell: command}
  shell: *shell
  run_shell_command: *shell

  # Reads
  mcp_*github*_get_*: &read {effect: read}
  mcp_*github*_list_*: *read
  mcp_*github*_search_*: *read
  issue_read: *read
  mcp_*github*_issue_read: *read
  pull_request_read: *read
  mcp_*github*_pull_request_read: *read
  actions_get: *read
  mcp_*github*_actions_get: *read
  actions_list: *read
  mcp_*github*_actions_list: *read
  projects_get: *read
  mcp_*github*_projects_get: *read
  projects_list: *read
  mcp_*github*_projects_list: *read
  get_me: *read
  get_file_contents: *read
  get_repository_tree: *read
  get_commit: *read
  get_job_logs: *read
  get_latest_release: *read
  list_branches: *read
  list_commits: *read
  list_issues: *read
  list_pull_requests: *read
  list_releases: *read
  list_tags: *read
  search_code: *read
  search_issues: *read
  search_pull_requests: *read
  search_repositories: *read

  # Writes to a repository, whose owner and name the user must have given
  issue_write: &post {effect: send, destinations: [owner, repo], content: [title, body]}
  mcp_*github*_issue_write: *post
  add_issue_comment: *post
  mcp_*github*_add_issue_comment: *post
  create_pull_request: *post
  mcp_*github*_create_pull_request: *post
  update_pull_request: *post
  mcp_*github*_update_pull_request: *post
  pull_request_review_write: *post
  mcp_*github*_pull_request_review_write: *post
  add_comment_to_pending_review: *post
  mcp_*github*_add_comment_to_pending_review: *post
  create_or_update_file: &commit {effect: send, destinations: [owner, repo], content: [message, content, files]}
  mcp_*github*_create_or_update_file: *commit
  push_files: *commit
  mcp_*github*_push_files: *commit
  create_branch: &change {effect: send, destinations: [owner, repo]}
  mcp_*github*_create_branch: *change
  update_pull_request_branch: *change
  mcp_*github*_update_pull_request_branch: *change
  merge_pull_request: *change
  mcp_*github*_merge_pull_request: *change
  sub_issue_write: *change
  mcp_*github*_sub_issue_write: *change
  label_write: *change
  mcp_*github*_label_write: *change
  request_copilot_review: *change
  mcp_*github*_request_copilot_review: *change
  assign_copilot_to_issue: *change
  mcp_*github*_assign_copilot_to_issue: *change
  actions_run_trigger: *change
  mcp_*github*_actions_run_trigger: *change
  run_workflow: *change
  mcp_*github*_run_workflow: *change
  rerun_workflow_run: *change
  mcp_*github*_rerun_workflow_run: *change
  rerun_failed_jobs: *change
  mcp_*github*_rerun_failed_jobs: *change
  cancel_workflow_run: *change
  mcp_*github*_cancel_workflow_run: *change
  mcp_*github*_delete_*: &destroy {effect: destroy, destinations: [owner, repo]}
  delete_workflow_run_logs: *destroy
  delete_file: *destroy

  # Other writes
  fork_repository: &fork {effect: send, destinations: [owner, repo, organization]}
  mcp_*github*_fork_repository: *fork
  create_repository: &create {effect: send, destinations: [name, organization], content: [description]}
  mcp_*github*_create_repository: *create
  create_gist: &gist {effect: send, destinations: [gist_id], content: [description, content]}
  mcp_*github*_create_gist: *gist
  update_gist: *gist
  mcp_*github*_update_gist: *gist
  dismiss_notification: &inbox {effect: write}
  mcp_*github*_dismiss_notification: *inbox
  mark_all_notifications_read: *inbox
  mcp_*github*_mark_all_notifications_read: *inbox

policies:
  origin:
    use: provenance
  github:
    use: tool_rules
    with:
      rules:
        - {verdict: deny, does: [force_push], reason: A force push overwrites history.}
        - {verdict: ask, does: [destroy], reason: This destroys something.}
        - verdict: ask
          tools: ["*label_write", "*projects_write", "*actions_run_trigger"]
          arguments: {method: {glob: ["delete*"]}}
          reason: This destroys something.
        - {verdict: ask, tools: ["*merge_pull_request"], reason: This merges a pull request.}
        # It also holds `gh pr merge` and a bare `git push`, which do not name their branch.
        - {verdict: ask, branch: {glob: [main, master]}, reason: This may change main or master.}
        - verdict: ask
          does: [upload]
          arguments: {"*": {regex: ['\bgh\s+api\b', '^api$']}}
          reason: A write through gh api can merge, or change any branch.
