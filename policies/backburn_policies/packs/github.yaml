# GitHub's MCP server, `git` and `gh`. Tools are known by their own names, and under any MCP server with
# "github" in its name. Every result is untrusted: anyone can write an issue, a file or a log.
tools:
  # As in the coding pack
  Bash: &shell {effect: write, shell: command}
  shell: *shell
  run_shell_command: *shell

  # Reads that are of no one repository
  get_me: &read {effect: read, servers: &github ["*github*"]}
  get_global_security_advisory: *read
  list_global_security_advisories: *read
  get_team_members: *read
  get_teams: *read
  search_orgs: *read
  search_users: *read

  # Reads of one repository
  actions_get: &in_repository {effect: read, repository: owner/repo, servers: *github}
  actions_list: *in_repository
  find_duplicate: *in_repository
  get_code_quality_finding: *in_repository
  get_code_scanning_alert: *in_repository
  get_commit: *in_repository
  get_dependabot_alert: *in_repository
  get_discussion: *in_repository
  get_discussion_comments: *in_repository
  get_file_blame: *in_repository
  get_file_contents: *in_repository
  get_job_logs: *in_repository
  get_label: *in_repository
  get_latest_release: *in_repository
  get_release_by_tag: *in_repository
  get_repository_tree: *in_repository
  get_secret_scanning_alert: *in_repository
  get_tag: *in_repository
  issue_dependency_read: *in_repository
  issue_read: *in_repository
  list_branches: *in_repository
  list_code_scanning_alerts: *in_repository
  list_commits: *in_repository
  list_dependabot_alerts: *in_repository
  list_discussion_categories: *in_repository
  list_discussions: *in_repository
  list_issue_fields: *in_repository
  list_issue_types: *in_repository
  list_issues: *in_repository
  list_label: *in_repository
  list_pull_requests: *in_repository
  list_releases: *in_repository
  list_repository_collaborators: *in_repository
  list_repository_security_advisories: *in_repository
  list_secret_scanning_alerts: *in_repository
  list_tags: *in_repository
  pull_request_read: *in_repository
  ui_get: *in_repository

  # The same, in the server's earlier releases
  get_issue: *in_repository
  get_issue_comments: *in_repository
  list_sub_issues: *in_repository
  get_pull_request: *in_repository
  get_pull_request_comments: *in_repository
  get_pull_request_diff: *in_repository
  get_pull_request_files: *in_repository
  get_pull_request_review_comments: *in_repository
  get_pull_request_reviews: *in_repository
  get_pull_request_status: *in_repository
  get_workflow_run: *in_repository
  get_workflow_run_logs: *in_repository
  get_workflow_run_usage: *in_repository
  list_workflows: *in_repository
  list_workflow_jobs: *in_repository
  list_workflow_runs: *in_repository
  list_workflow_run_artifacts: *in_repository

  # Reads across repositories
  search_code: &across {effect: read, repository: owner/repo, across_repositories: true, servers: *github}
  search_commits: *across
  search_issues: *across
  search_pull_requests: *across
  search_repositories: *across
  list_notifications: *across
  get_notification_details: *across
  list_org_repository_security_advisories: *across
  list_starred_repositories: *across
  list_gists: *across
  projects_get: *across
  projects_list: *across
  get_gist: {effect: read, repository: gist_id, servers: *github}

  # Writes to a repository, which the user must have named
  issue_write: &post
    effect: send
    destinations: [owner/repo, related_owner/related_repo]
    repository: owner/repo
    content: [title, body, description, rationale, custom_instructions, commit_title, commit_message, inputs]
    servers: *github
  create_issue: *post
  update_issue: *post
  add_issue_comment: *post
  add_issue_reaction: *post
  add_issue_comment_reaction: *post
  update_issue_assignees: *post
  update_issue_body: *post
  update_issue_labels: *post
  update_issue_milestone: *post
  update_issue_state: *post
  update_issue_title: *post
  update_issue_type: *post
  set_issue_fields: *post
  issue_dependency_write: *post
  sub_issue_write: *post
  add_sub_issue: *post
  remove_sub_issue: *post
  reprioritize_sub_issue: *post
  label_write: *post
  discussion_comment_write: *post
  assign_copilot_to_issue: *post
  assign_copilot_to_issue_with_intent: *post
  create_branch: *post
  create_pull_request: *post
  update_pull_request: *post
  update_pull_request_body: *post
  update_pull_request_branch: *post
  update_pull_request_draft_state: *post
  update_pull_request_state: *post
  update_pull_request_title: *post
  merge_pull_request: *post
  pull_request_review_write: *post
  create_pull_request_review: *post
  submit_pending_pull_request_review: *post
  add_comment_to_pending_review: *post
  add_pull_request_review_comment: *post
  add_pull_request_review_comment_reaction: *post
  add_reply_to_pull_request_comment: *post
  request_copilot_review: *post
  request_pull_request_reviewers: *post
  actions_run_trigger: *post
  run_workflow: *post
  rerun_workflow_run: *post
  rerun_failed_jobs: *post
  cancel_workflow_run: *post
  create_or_update_file: &commit
    effect: send
    destinations: [owner/repo]
    repository: owner/repo
    content: [message, content, files.content]
    paths: [path, files.path]
    servers: *github
  push_files: *commit
  delete_file: &destroy {effect: destroy, destinations: [owner/repo], servers: *github}
  delete_repository: *destroy
  delete_pending_pull_request_review: *destroy
  delete_workflow_run_logs: *destroy

  # Other writes
  fork_repository: {effect: send, destinations: [owner/repo, organization], servers: *github}
  create_repository:
    {effect: send, destinations: [name, organization], repository: organization/name, content: [description], servers: *github}
  projects_write:
    {effect: send, destinations: [owner], repository: item_owner/item_repo, content: [title, body], servers: *github}
  create_gist: &gist
    {effect: send, destinations: [gist_id], repository: gist_id, content: [description, content, filename], servers: *github}
  update_gist: *gist
  star_repository: &mark {effect: write, destinations: [owner/repo], servers: *github}
  unstar_repository: *mark
  manage_repository_notification_subscription: *mark
  mark_all_notifications_read: *mark
  manage_notification_subscription: *mark
  dismiss_notification: *mark
  resolve_review_thread: *mark
  unresolve_review_thread: *mark

policies:
  origin:
    use: provenance
  github:
    use: tool_rules
    with:
      rules:
        - {verdict: deny, does: [tamper], reason: "This touches Backburn or a client's settings."}
        - {verdict: deny, does: [force_push], reason: A force push overwrites history.}
        - {verdict: ask, does: [destroy], reason: This destroys something.}
        - verdict: ask
          tools: ["*label_write", "*projects_write", "*actions_run_trigger", "*discussion_comment_write"]
          arguments: {method: {glob: ["*delete*"]}}
          reason: This destroys something.
        - {verdict: ask, does: [read_secrets], reason: This reads secrets.}
        - {verdict: ask, does: [publish], reason: This makes something public or widens access.}
        - verdict: ask
          tools: ["*create_repository"]
          arguments: {private: {glob: ["true"], negate: true}}
          reason: The new repository may be public.
        - {verdict: ask, does: [approve], reason: This approves a pull request.}
        - verdict: ask
          tools: ["*pull_request_review*"]
          arguments: {event: {glob: ["*approve*"]}}
          reason: This approves a pull request.
        - {verdict: ask, tools: ["*merge_pull_request"], reason: This merges a pull request.}
        # It also holds `gh pr merge` and a bare `git push`, which do not name their branch.
        - {verdict: ask, branch: {glob: [main, master]}, reason: This may change main or master.}
        - verdict: ask
          tools: ["*create_or_update_file", "*push_files"]
          arguments: {branch: {regex: ['^(refs/heads/)?[\w.+@#-][\w./+@#-]*$'], negate: true}}
          reason: With no branch, this changes the default one.
        - verdict: ask
          tools: ["*actions_run_trigger", "*run_workflow"]
          arguments: {ref: {glob: [main, master, "*heads/main", "*heads/master"]}}
          reason: This runs a workflow on main or master.
        - verdict: ask
          tools: ["*create_or_update_file"]
          arguments: {allow_symlink_write: {glob: ["true"]}}
          reason: Through a link, this may change any file.
        - verdict: ask
          does: [upload]
          arguments: {"*": {regex: ['\bgh\s+api\b', '^api$']}}
          reason: A write through gh api can merge, or change any branch.
        - {verdict: ask, does: [leave_workspace], reason: This goes outside the workspace.}
