"""This module models AWS's evaluation of a session's request within one account.

MinIO applies no bucket policy to a session.
"""

import re
from collections.abc import Iterable, Mapping
from ipaddress import ip_address, ip_network
from typing import Any

from support.stack.routes import listed

Statement = Mapping[str, Any]
Context = Mapping[str, str]
# A resource's policy that grants everything to `Principal: "*"`.
OPEN_TO_ALL: list[Statement] = [{"Effect": "Allow", "Action": "*", "Resource": "*"}]


def is_allowed(
    role: list[Statement],
    session: list[Statement],
    resource_policy: list[Statement],
    action: str,
    resource: str,
    context: Context | None = None,
) -> bool:
    """A deny anywhere wins. Otherwise the resource's policy is enough alone, and so are role and session together."""
    by_role, by_session, by_resource = (
        effects(statements, action, resource, context) for statements in (role, session, resource_policy)
    )
    return "Deny" not in by_role | by_session | by_resource and "Allow" in by_resource | (by_role & by_session)


def effects(statements: Iterable[Statement], action: str, resource: str, context: Context | None = None) -> set[str]:
    return {statement["Effect"] for statement in statements if _applies(statement, action, resource, context or {})}


def _applies(statement: Statement, action: str, resource: str, context: Context) -> bool:
    assert statement.keys() <= {"Effect", "Action", "NotAction", "Resource", "NotResource", "Condition"}, statement
    conditions = statement.get("Condition", {}).items()
    return (
        _covers(statement, "Action", action)
        and _covers(statement, "Resource", resource)
        and all(
            _holds(test, context.get(key), listed(values)) for test, keys in conditions for key, values in keys.items()
        )
    )


def _covers(statement: Statement, element: str, value: str) -> bool:
    [name] = statement.keys() & {element, f"Not{element}"}
    return any(_is_like(pattern, value) for pattern in listed(statement[name])) == (name == element)


def _holds(test: str, value: str | None, patterns: list[str]) -> bool:
    """A negated test holds for a key that the request lacks."""
    if test == "NotIpAddress":
        return value is None or not any(ip_address(value) in ip_network(network) for network in patterns)
    is_like = value is not None and any(_is_like(pattern, value) for pattern in patterns)
    return {"StringLike": is_like, "StringNotLike": not is_like}[test]


def _is_like(pattern: str, value: str) -> bool:
    """`${*}`, `${?}` and `${$}` stand for their characters."""
    wildcards = {"*": ".*", "?": "."}
    parts = re.findall(r"\$\{([*?$])}|(.)", pattern, re.DOTALL)
    expression = "".join(re.escape(escaped) or wildcards.get(plain, re.escape(plain)) for escaped, plain in parts)
    return re.fullmatch(expression, value, re.DOTALL) is not None
