"""Runs the migrations inside the transaction that `scoring.store.upgrade` has opened."""

from alembic import context

from scoring.store.upgrade import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE, render_as_batch=True)
context.run_migrations()
