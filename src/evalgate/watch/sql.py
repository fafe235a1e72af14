"""Vetting a model's SQL: one bounded SELECT on the log table."""

from evalgate.core.errors import Invalid, missing_extra

MAX_ROWS = 50
MAX_LENGTH = 4000
_FUNCTIONS = frozenset(
    ("And", "Or", "Count", "CountIf", "Sum", "Avg", "Min", "Max", "Round", "Abs", "Lower", "Upper", "Length", "Trim",
     "Substring", "Coalesce", "Cast", "Case", "If", "Contains", "StrPosition", "StartsWith", "Extract", "DateTrunc",
     "TimestampTrunc", "CurrentTimestamp", "CurrentDate", "Date", "Quantile", "Median", "now", "today")
)  # fmt: skip
_CLAUSES = {"expressions", "from", "from_", "where", "group", "having", "order", "limit", "offset", "distinct"}


def vetted(sql: str, table: str, dialect: str) -> str:
    """Written afresh from the parsed query, so that nothing the parser missed is run. Raises Invalid."""
    try:
        import sqlglot
        from sqlglot import exp
    except ImportError:
        raise missing_extra("Querying logs", "watch") from None
    try:
        statements = [each for each in sqlglot.parse(sql, dialect) if each] if len(sql) <= MAX_LENGTH else []
    except (sqlglot.errors.SqlglotError, RecursionError) as error:
        raise Invalid(f"the query cannot be read: {str(error).splitlines()[0]}") from None
    if len(statements) != 1 or not isinstance(query := statements[0], exp.Select):
        raise Invalid(f"give one SELECT, of at most {MAX_LENGTH:,} characters.")
    if extra := {clause for clause, value in query.args.items() if value} - _CLAUSES:
        raise Invalid(f"the query may not have {min(extra).rstrip('_')}.")
    tables = list(query.find_all(exp.Table))
    named = [".".join(part.name for part in each.parts) for each in tables if isinstance(each.this, exp.Identifier)]
    if len(tables) != 1 or named != [table] or len(list(query.find_all(exp.Select))) > 1:
        raise Invalid(f"the query must read {table} and nothing else, with no subquery.")
    for node in query.walk():
        name = node.name.lower() if isinstance(node, exp.Anonymous) else type(node).__name__
        is_unknown_function = isinstance(node, exp.Func) and name not in _FUNCTIONS
        if (
            is_unknown_function
            # ClickHouse takes a name after IN for a table, even in brackets.
            or (isinstance(node, exp.In) and {type(each) for each in node.expressions} != {exp.Literal})
            or isinstance(node, exp.Dot | exp.Placeholder)
        ):
            raise Invalid(f"the query may not use {node.sql(dialect)[:60]}.")
    asked = query.args["limit"].expression if query.args.get("limit") else None
    limit = min(int(asked.name), MAX_ROWS) if isinstance(asked, exp.Literal) and asked.is_int else MAX_ROWS
    return query.limit(max(limit, 1)).sql(dialect, comments=False)
