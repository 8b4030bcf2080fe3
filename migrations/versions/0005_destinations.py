"""Read models of known destinations. No earlier event bears on them, so they start empty."""

from alembic import op

revision = "0005"
down_revision = "0004"

READ_MODELS = """
CREATE TABLE destinations (
    stream uuid PRIMARY KEY,
    version bigint NOT NULL,
    position bigint NOT NULL,
    at timestamptz NOT NULL,
    kind text NOT NULL,
    place text NOT NULL,
    scope text NOT NULL,
    audience uuid NOT NULL,
    agent text NOT NULL,
    "user" text,
    session uuid NOT NULL,
    giver text NOT NULL,
    control bigint NOT NULL,
    is_for_any_approver boolean NOT NULL,
    expires_at timestamptz NOT NULL,
    uses bigint NOT NULL,
    used_at timestamptz,
    forgotten_at timestamptz,
    forgotten_by text,
    name text,
    spelling bigint,
    domain bigint
);
CREATE INDEX destinations_recent ON destinations (position);
CREATE INDEX destinations_by_place ON destinations (place);
CREATE INDEX destinations_by_spelling ON destinations (spelling) WHERE spelling IS NOT NULL;
CREATE INDEX destinations_by_domain ON destinations (domain, audience) WHERE domain IS NOT NULL;

CREATE TABLE likenesses (
    key bigint NOT NULL,
    spelling bigint NOT NULL,
    PRIMARY KEY (key, spelling)
);
CREATE INDEX likenesses_by_spelling ON likenesses (spelling);

CREATE TABLE place_counts (
    place text PRIMARY KEY,
    allowed bigint NOT NULL,
    allowed_at timestamptz,
    refused bigint NOT NULL,
    refused_at timestamptz
);
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(READ_MODELS)
