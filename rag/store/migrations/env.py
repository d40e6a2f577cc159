"""Alembic's entry point. The caller supplies an open transaction."""

from alembic import context

if hasattr(context, "config"):
    context.configure(connection=context.config.attributes["connection"], transactional_ddl=True)
    context.run_migrations()
