"""Experiments keep rules, and a run can hold the fresh tries that settle a comparison."""

from alembic import op
from sqlalchemy import Column, Text

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    """Add the table and the column."""
    op.create_table(
        "experiment_rules", Column("experiment", Text, primary_key=True), Column("body", Text, nullable=False)
    )
    op.add_column("runs", Column("settles", Text))
