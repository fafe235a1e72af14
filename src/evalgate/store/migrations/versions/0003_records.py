"""What is kept about production logs."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    keys = [sa.Column(name, sa.Text, primary_key=True) for name in ("project_id", "kind", "name")]
    op.create_table("records", *keys, sa.Column("body", sa.LargeBinary, nullable=False))
