"""Reads a call in strace's notation, and compares sonde's values with strace's own."""

import re

TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"(?:\.\.\.)?|/\*.*?\*/|\w+|.')
NAME = re.compile(r"\b_*[A-Z][A-Za-z0-9_]*")
NUMBER = re.compile(r"-?(?:0x[0-9a-f]+|\d+)")


def split(text, separator):
    """At the separators that are outside all brackets, strings and comments."""
    parts, depth, start = [], 0, 0
    for token in TOKEN.finditer(text):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if token[0] == separator and not depth:
            parts.append(text[start:token.start()])
            start = token.end()
    parts.append(text[start:])
    return [part.strip() for part in parts if part.strip()]


def bare(text):
    return "".join(token for token in TOKEN.findall(text) if token[:2] != "/*").strip()


def number_of(text):
    """The value of an expression that has only numbers, or None."""
    text = bare(text)
    if not NUMBER.match(text) or NUMBER.sub("", text).strip("|<* "):
        return None
    return eval(re.sub(r"\b0(?=\d)", "0o", text))


def members(text):
    pairs = (re.fullmatch(r"(\w+)=(.*)", part) for part in split(bare_end(text)[1:-1], ","))
    return {pair[1]: pair[2] for pair in pairs if pair}


def bare_end(text):
    return re.sub(r" /\*(?:(?!\*/).)*\*/$", "", text)


def same_number(ours, theirs):
    """A negative int and the same 32 bits without a sign are one value."""
    return ours == theirs or (min(ours, theirs) < 0 and max(ours, theirs) in (
        min(ours, theirs) + 2**32, min(ours, theirs) + 2**64))


def names_in(text):
    return set(NAME.findall(re.sub(r"\w+\?\?\?", "", text)))


def compare_scalars(ours, theirs):
    own, other = names_in(bare(ours)), names_in(theirs)
    value, raw = number_of(ours), number_of(theirs)
    if value is not None and raw is not None:
        return "differs" if not same_number(value, raw) else "less" if other else "same"
    if value is not None:
        return "less"
    rest = number_of(split(ours, "|")[-1]) or 0
    if raw is not None and rest & ~raw:
        return "differs"
    if own <= other:
        return "same" if own == other else "less"
    # A name of ours that strace lacks has to stand for bits that strace left as a number.
    is_unnamed = not other or re.search(r"0x|\|\d", theirs)
    return "same" if is_unnamed or other < own else "differs"


def compare_lists(ours, theirs, place):
    ours, theirs = ([part for part in parts if bare(part) != "..."] for parts in (ours, theirs))
    for index, pair in enumerate(zip(ours, theirs)):
        yield from compare(*pair, f"{place}.{index}")
    if len(ours) < len(theirs):
        yield "less", place, ours, theirs


def compare(ours, theirs, place):
    """Yields "less" or "differs", the place and both texts, for each value that is not alike."""
    ours, theirs = (re.sub(r"^\w+=", "", text).replace("NULL", "0", text.endswith("NULL"))
                    for text in (ours, theirs))
    kinds = [re.match(r'~?([{\["]?)', text)[1] for text in (ours, theirs)]
    if ours == theirs or (kinds[0] and not kinds[1]):
        return
    if kinds[0] != kinds[1]:
        verdict = "less"
    elif kinds[0] == "{":
        own = members(ours)
        for name, text in members(split(theirs, "=")[0] if " => " in theirs else theirs).items():
            if name in own:
                yield from compare(own[name], text, f"{place}.{name}")
            else:
                yield "less", f"{place}.{name}", "", text
        return
    elif kinds[0] == "[":
        if ours.startswith("~") != theirs.startswith("~"):
            yield "differs", place, ours, theirs
        lists = (bare_end(text).lstrip("~")[1:-1] for text in (ours, theirs))
        yield from compare_lists(*(split(text, "," if "," in ours + theirs or "=" in text else " ")
                                   for text in map(attach_comments, lists)), place)
        return
    elif kinds[0] == '"':
        verdict = compare_strings(ours, theirs)
    else:
        verdict = compare_scalars(ours, theirs)
    if verdict != "same":
        yield verdict, place, ours, theirs


def attach_comments(text):
    return text.replace(" /*", "/*")


def compare_strings(ours, theirs):
    own, other = (eval("b" + bare(text).removesuffix("...")) for text in (ours, theirs))
    # strace leaves out the NUL at the end of an attribute's value.
    if own in (other, other + b"\0") or (own.startswith(other) and bare(theirs).endswith("...")):
        return "same"
    is_start = other.startswith(own if ours.endswith("...") else own + b"\0")
    return "less" if is_start else "differs"


def compare_calls(ours, theirs):
    (name, own), (other_name, other) = (
        re.fullmatch(r"(\w+)\((.*)\) += .*", line).groups() for line in (ours, theirs))
    if other_name.startswith("syscall_"):  # newer than this strace
        return []
    assert name == other_name
    return list(compare_lists(split(own, ","), split(other, ","), name))
