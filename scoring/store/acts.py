"""The record of who did what. Rows are only ever added."""

from msgspec import structs
from sqlalchemy import insert, select

from scoring.core.actors import Act
from scoring.store.database import reading, writing
from scoring.store.schema import acts


def add(act: Act) -> None:
    """Append an act, within the caller's transaction if there is one."""
    with writing() as connection:
        connection.execute(insert(acts).values(structs.asdict(act)))


def listed() -> list[Act]:
    """List every act, oldest first."""
    query = select(*(acts.c[name] for name in Act.__struct_fields__)).order_by(acts.c.id)
    with reading() as connection:
        return [Act(*row) for row in connection.execute(query)]
