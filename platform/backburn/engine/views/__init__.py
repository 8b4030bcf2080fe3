"""What people see of sessions, decisions and approvals."""
