"""Whether a `with` block can be suspended, by an `await` or a `yield` in it, as its function's bytecode shows."""

from __future__ import annotations

import dis
import sys
from types import CodeType

_SUSPENDING_INSTRUCTIONS = ("YIELD_VALUE", "YIELD_FROM")


def can_be_suspended(code: CodeType, offset: int) -> bool:
    """Answers for the block that the instruction at `offset` opens, or else is in. With no such block, the answer is yes."""
    instructions = list(dis.get_instructions(code))
    suspensions = [instruction.offset for instruction in instructions if instruction.opname in _SUSPENDING_INSTRUCTIONS]
    if sys.version_info < (3, 11):
        return _has_any_by_setups(instructions, offset, suspensions)
    return _has_any_by_handlers(code, instructions, offset, suspensions)


def _has_any_by_setups(instructions: list[dis.Instruction], offset: int, suspensions: list[int]) -> bool:
    """Before Python 3.11, a block is the code from its `SETUP_WITH` to the handler which that names."""
    for setup in reversed(instructions):
        if setup.opname == "SETUP_WITH" and setup.offset <= offset < setup.argval:
            return any(setup.offset < suspension < setup.argval for suspension in suspensions)
    return True


def _has_any_by_handlers(code: CodeType, instructions: list[dis.Instruction], offset: int, suspensions: list[int]) -> bool:
    """From Python 3.11 on, a block is the code whose exceptions reach its handler."""
    entries = getattr(dis.Bytecode(code), "exception_entries", [])

    def handlers_of(position: int) -> list[int]:
        """The handlers that an exception at `position` passes, from the innermost."""
        handlers: list[int] = []
        while True:
            targets = [entry.target for entry in entries if entry.start <= position < entry.end]
            if not targets or targets[0] in handlers:
                return handlers
            position = targets[0]
            handlers.append(position)

    pairs = zip(instructions, instructions[1:])
    handlers_of_blocks = {first.offset for first, second in pairs if second.opname == "WITH_EXCEPT_START"}
    next_offset = next((instruction.offset for instruction in instructions if instruction.offset > offset), offset)
    for handler in handlers_of(next_offset):
        if handler in handlers_of_blocks:
            return any(handler in handlers_of(suspension) for suspension in suspensions)
    return True
