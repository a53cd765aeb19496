"""Holds back the end of the input until every call has its reply. The SDK would cancel those still running."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import anyio
from mcp import types
from mcp.shared.message import SessionMessage


@asynccontextmanager
async def drained(reading: Any, writing: Any) -> AsyncIterator[tuple[Any, Any]]:
    """The transport's two streams, with the server's ends of two others between."""
    to_server, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, from_server = anyio.create_memory_object_stream[SessionMessage]()
    unanswered: dict[object, anyio.Event] = {}

    def settle(call: object) -> None:
        if isinstance(call, str | int) and call in unanswered:
            unanswered.pop(call).set()

    async def pass_calls() -> None:
        async with to_server:
            async for item in reading:
                message = getattr(item, "message", None)
                if isinstance(message, types.JSONRPCRequest):
                    unanswered.setdefault(message.id, anyio.Event())
                elif (
                    isinstance(message, types.JSONRPCNotification)
                    and message.method == "notifications/cancelled"
                ):
                    settle((message.params or {}).get("requestId"))
                await to_server.send(item)
            for answered in list(unanswered.values()):
                await answered.wait()

    async def pass_replies() -> None:
        async with writing:
            async for item in from_server:
                await writing.send(item)
                if isinstance(item.message, types.JSONRPCResponse | types.JSONRPCError):
                    settle(item.message.id)

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(pass_calls)
        tasks.start_soon(pass_replies)
        async with outgoing:
            yield incoming, outgoing
