"""Read models that count every refusal, and keep shadow verdicts apart."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    # The follower fills them again from the log, so old events are counted as new ones are.
    op.execute("TRUNCATE policy_counts, sessions, decisions, approvals, grants, decision_counts")
    op.execute("DELETE FROM progress WHERE reader = 'read models'")
    op.add_column(
        "approvals", sa.Column("unsettled", sa.Boolean, nullable=False, server_default="false")
    )
    op.create_index(
        "approvals_unsettled", "approvals", ["expires_at"], postgresql_where=sa.text("unsettled")
    )
