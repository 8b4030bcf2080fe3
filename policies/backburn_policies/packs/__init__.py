"""Policy files that others extend."""
