"""All SQL. Each module holds the queries on one kind of record."""
