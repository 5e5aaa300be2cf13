"""Puts the JIT's records into plain words."""

from .source import quote, short_path
from .units import count

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _imugi import Decision, Discard, Exit, Operand

ATTRIBUTE_OPERATIONS = {"GetAttr": "load", "GetMethod": "method", "GetSuperMethod": "method", "SetAttr": "store"}
CALL_OPERATIONS = {"Call", "CallUnpacked"}


def a(name: str) -> str:
    return "None" if name == "NoneType" else f"{'an' if name[:1].lower() in 'aeiou' else 'a'} {name}"


def name_of(operand: Operand) -> str:
    if operand["variable"]:
        return f"`{operand['variable']}`"
    return operand["maker"] and quote(operand["maker"]) or "a value"


def changed_type(operand: Operand, span: str, *, was_alone: bool = True) -> str:
    name, was, now = name_of(operand), operand["expected"] or "", operand["type"]
    if now == "int" and was in {"int", "number"}:
        return f"{name} fitted in a machine word for {span}, then grew past 63 bits"
    if was and was_alone:
        return f"{name} was {a(was)} for {span}, then {a(now)}"
    return f"{name} was {a(now)} after {span}, which is not among the types that the code was compiled for"


def exit_cause(record: Exit) -> str:
    iterations, calls = record["iterations"], record["calls"]
    span = count(iterations, "iteration") if iterations else count(max(calls - 1, 1), "call")
    place, inputs, operation = quote(record["site"]) or "this line", record["inputs"], record["operation"]
    values = ", ".join(f"{name_of(each)} = {each['value']}" for each in inputs if not each["value"].startswith("<"))
    values = values and f" ({values})"
    match record["reason"]:
        case "Type" if record["culprit"]:
            return changed_type(record["culprit"], span, was_alone=len(record["types"]) <= 1)
        case "Type" if inputs and operation in ATTRIBUTE_OPERATIONS and inputs[0]["type"] in record["types"]:
            return f"after {span}, {place} met {a(inputs[0]['type'])} whose attributes are laid out differently"
        case "Type" | "Unprofiled" if inputs and operation in ATTRIBUTE_OPERATIONS:
            return f"after {span}, {place} met {a(inputs[0]['type'])}, which it was not compiled for"
        case "Type":
            met = " and ".join(a(each["type"]) for each in inputs) or "a value"
            known = f" (it had met {'; '.join(record['types'])})" if record["types"] else ""
            return f"after {span}, {place} met {met} that it was not compiled for{known}"
        case "Unprofiled" if record["changed"]:
            return changed_type(record["changed"][0], span)
        case "Unprofiled" if operation == "ForIter" and record["types"]:
            return f"the loop ended for the first time, after {span}, and what follows it was not compiled"
        case "Unprofiled" if operation in {"CompareJump", "JumpIf", "JumpIfNone"}:
            return f"after {span}, {place} took a path that had not run when the code was compiled"
        case "Unprofiled":
            return f"after {span}, it came to {place}, which had not run when the code was compiled"
        case "Arithmetic":
            return f"after {span}, {place} overflowed 64 bits, or met an operand that needs the interpreter{values}"
        case "Bounds":
            return f"after {span}, {place} had a negative index or one out of range{values}"
        case "Callee" if inputs and operation in CALL_OPERATIONS:
            known = record["types"][0] if record["types"] else "one thing"
            return f"{place} called {known} for {span}, then {inputs[0]['value'].strip('<>')}"
        case "NotANumber":
            return f"after {span}, a float near {place} was NaN, which cannot stay in a machine register"
        case "Raised" | "Unwinding" if record["exception"]:
            return f"{place} raised {record['exception']}, and the interpreter unwound the stack"
        case "Raised":
            return f"{place} raised an exception, and the interpreter unwound the stack"
        case "AfterCall" | "AfterSpecial" | "AfterInit":
            return f"during {place}, this frame was inspected or something that its code relied on changed"
    return f"{record['description']}, after {span}"


def discard_cause(discard: Discard, file: str) -> str:
    subject, where = (discard["subject"] or "an object").strip("<>"), ""
    if discard["site"]:
        code, line, _ = discard["site"]
        where = f" at line {line}" + ("" if code.co_filename == file else f" of {short_path(code.co_filename)}")
    return {
        "exits": "one of its guards kept failing",
        "name": f"`{subject}`, which it had treated as fixed, changed{where}",
        "subclass": f"{discard['subject'] and subject or 'an abstract class'} gained a subclass{where}",
        "interpreter": f"a tracing tool started, or an object's class was replaced,{where}".rstrip(","),
        "object": f"{subject}, which it had treated as fixed, changed{where}",
    }[discard["cause"]]


def site_outcome(decisions: list[Decision]) -> tuple[str, str] | None:
    """How one instruction was compiled, as a word and a phrase, unless that is of no interest."""
    operation, kinds = decisions[0]["operation"], {decision["kind"] for decision in decisions}

    def targets(kind: str) -> str:
        names = {each["target"] for each in decisions if each["kind"] == kind}
        return ", ".join(sorted("constructor" if name == "__new__" else f"`{name}`" for name in names))

    verbs = {"inlined": "inlines", "direct": "calls", "builtin": "calls the builtin"}
    known = [f"{verb} {targets(kind)}" for kind, verb in verbs.items() if kind in kinds]
    is_call, access = operation in CALL_OPERATIONS, ATTRIBUTE_OPERATIONS.get(operation)
    if known:
        rest = "; anything else is looked up" * ("dynamic" in kinds)
        return "inlined" if "inlined" in kinds else "direct", " and ".join(known) + rest
    if "dynamic" in kinds and is_call:
        return "dynamic", "finds out what to call each time"
    if "dynamic" in kinds and "specialised" in kinds and access:
        return "mixed", "direct for the usual types, and looked up for others"
    if "dynamic" in kinds and (access or operation == "LoadGlobal"):
        return "dynamic", "looked up by name each time"
    if "dynamic" in kinds:
        return ("mixed", "in line for the usual types") if "specialised" in kinds else ("dynamic", "calls the runtime")
    if "left" in kinds and "specialised" not in kinds:
        return ("cold", "had not run, so it is left to the interpreter") if is_call or access else None
    if is_call:
        return "inlined", "compiled in place, with no frame or look-up"
    return ("direct", f"{access} with no look-up") if access else None
