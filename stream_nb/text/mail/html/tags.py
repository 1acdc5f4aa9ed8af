"""A kernel that takes the tags out of HTML in one pass, and notes which element holds which text.

It nests elements as their tags are written, with only the commonest of a browser's repairs.
`page` has a real parser do the rest, wherever that could change what is seen. Parsing every page
with that parser costs 28% of the speed of `run` on an mbox.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint64

from stream_nb.jit.compiler import helper, kernel
from stream_nb.text.words import Array

MAX_ELEMENTS = 20_000
"""So many elements may be open, and so many may have a style. Later ones are only stripped."""
_LOOK_BACK = 64
"""An end tag's element is sought among so many open ones."""

END, SEPARATOR, GAP = 0, 1, 12
"""The bytes that end an item of output, part its attributes, and stand for a break in the text."""

# What a name means, as bits: first of tags, then of attributes.
BLOCK, VOID, UNSHOWN, LITERAL, SHEET, FORMATTING, SIBLING, SCOPE, ROOT, STYLING, ADDRESS, HREF = (
    1 << bit for bit in range(12)
)
GRID, IN_GRID, UNRULY, FOREIGN, MURKY, CELL, IMAGE, ALT, EXTENT = (
    1 << bit for bit in range(12, 21)
)
_NAMES = {
    BLOCK: "address article aside blockquote br button caption center dd div dl dt footer form "
    "h1 h2 h3 h4 h5 h6 header hr li main nav ol option p pre section table td th tr ul",
    VOID: "area base br col embed hr img input link meta source track wbr",
    UNSHOWN: "iframe noembed noframes script style template title",
    LITERAL: "plaintext textarea xmp",
    SHEET: "style",
    FORMATTING: "a b big code em font i nobr s small strike strong tt u",
    SIBLING: "dd dt li option p td th tr",  # closed by the next of its name
    SCOPE: "dl ol select table ul",  # unless one of these lies between
    ROOT: "body html",
    GRID: "colgroup table tbody tfoot thead tr",  # a browser moves out all that is not
    IN_GRID: "caption col colgroup tbody td tfoot th thead tr",  # which it ignores elsewhere
    # A browser may merge these with another, drop them, or close them unasked.
    UNRULY: "body button dd dt form h1 h2 h3 h4 h5 h6 head html noscript option p select",
    FOREIGN: "math svg",  # which most tags of HTML end
    # From one of these on, a browser may find tags in what would else be a script, say.
    MURKY: "math svg template",
    CELL: "caption table td th tr",  # whose end is that of all within it, if it is in a table
    IMAGE: "img input",
    STYLING: "background bgcolor color hidden size style text",
    ADDRESS: "href src",
    HREF: "href",
    ALT: "alt",
    EXTENT: "height width",
}
UNSHOWN_NAMES = _NAMES[UNSHOWN].split()
_NAME_SLOTS = 512
_NAME_STEP = 131

STACK = np.dtype([("name", "u8"), ("meaning", "i8"), ("holder", "i8"), ("formatting", "i8")])
"""An open element. `formatting` adds up the lengths of the open formatting tags, such as <b>."""
SUMMARY = np.dtype([
    *((name, "i8") for name in ("text", "runs", "links", "link_count", "styles", "styled")),
    *((name, "i8") for name in ("tags", "attributes", "deepest", "formatting", "sheets")),
    *((name, "i8") for name in ("misnested", "endless", "uncounted", "depth", "holder")),
    *((name, "i8") for name in ("murky", "left_open", "left_formatting", "alt", "alt_end")),
])  # fmt: skip
"""How much of each output is filled; what parsing the page would cost; and the kernel's state.

The cost allows that a browser keeps open whatever an end tag has passed over: `left_open` counts
those elements. `uncounted` says that a browser may find tags where the kernel has seen none.
"""

_LESS, _MORE, _SLASH, _BANG, _QUERY, _DASH, _EQUALS, _QUOTE, _APOSTROPHE = b"<>/!?-=\"'"


class Stripped(NamedTuple):
    """The kernel's output. Styled elements are numbered from 1, and 0 is the page itself."""

    text: Array
    """Runs of text, each followed by END."""
    run_holders: Array
    """The innermost styled element around each run."""
    links: Array
    """Addresses, each followed by END."""
    link_holders: Array
    styles: Array
    """For each styled element, its name and styling attributes as written, and END."""
    parents: Array
    """The styled element around each styled element."""
    stack: Array
    summary: Array


def _name_table() -> Array:
    """Make a hash table whose rows are a name's hash and its meaning."""
    table = np.zeros((_NAME_SLOTS, 2), np.uint64)
    for meaning, names in _NAMES.items():
        for name in names.split():
            key = sum(ord(c) * _NAME_STEP**i for i, c in enumerate(reversed(name))) % 2**64
            slot = key % _NAME_SLOTS
            while table[slot, 0] not in (0, key):
                slot = (slot + 1) % _NAME_SLOTS
            table[slot] = key, int(table[slot, 1]) | meaning
    return table


_NAME_TABLE = _name_table()


@kernel
def strip_tags(html: bytes, out: Stripped) -> None:
    """Fill `out`, whose summary starts as zeros. `html` holds no END and no SEPARATOR."""
    state = out.summary[0]
    text = out.text
    size = len(html)
    i = 0
    while i < size:
        length = state.text
        while i < size and html[uint64(i)] != _LESS:
            text[uint64(length)] = html[uint64(i)]
            length += 1
            i += 1
        if out.stack[state.depth].meaning & GRID:
            for byte in text[state.text : length]:
                state.misnested |= not _is_blank(byte)
        state.text = length
        following = _at(html, i + 1)
        if _is_letter(following):
            i = _start_tag(html, i, out)
        elif following == _SLASH and _is_letter(_at(html, i + 2)):
            i = _end_tag(html, i, out)
        elif following == _BANG and _at(html, i + 2) == _DASH and _at(html, i + 3) == _DASH:
            i = _past_comment(html, i + 4)
        elif following in (_BANG, _QUERY, _SLASH):
            i = _find(html, i, _MORE) + 1
        elif i < size:
            _put_text(out, _LESS)
            i += 1
    state.misnested |= out.stack[state.depth].formatting > 0
    _set_holder(out, -1)


@helper
def _start_tag(html: bytes, start: int, out: Stripped) -> int:
    """Open the element whose tag is at `start`, and return where its content begins."""
    state = out.summary[0]
    name, meaning, name_end = _read_name(html, start + 1, False)
    if meaning & SIBLING:
        _close(out, name, SCOPE)
    holder = state.holder
    end, is_styled = _read_attributes(html, start + 1, name_end, out, True)
    state.misnested |= (meaning & IN_GRID != 0) != (out.stack[state.depth].meaning & GRID != 0)
    state.misnested |= meaning & FOREIGN != 0 or (is_styled and meaning & UNRULY != 0)
    if is_styled:
        out.parents[state.styled] = holder
        state.styled += 1
        _set_holder(out, state.styled)
    if meaning & BLOCK:
        _put_text(out, GAP)
    if meaning & IMAGE and state.alt < state.alt_end:
        _put_text(out, GAP)
        for i in range(state.alt, state.alt_end):
            _put_text(out, html[i])
        _put_text(out, GAP)
    state.murky |= meaning & MURKY
    if meaning & (UNSHOWN | LITERAL):
        content_end = _find_end_tag(html, end, name)
        state.sheets += (content_end - end) * (meaning & SHEET != 0)
        state.endless |= content_end >= len(html)
        state.uncounted |= state.murky != 0 and _find(html, end, _LESS) < content_end
        for i in range(end, content_end if meaning & LITERAL else end):
            _put_text(out, html[i])
        end = content_end
    if meaning & VOID or state.depth >= MAX_ELEMENTS:
        _set_holder(out, holder)
        return end
    formatting = out.stack[state.depth].formatting + (end - start) * (meaning & FORMATTING != 0)
    state.depth += 1
    element = out.stack[state.depth]
    element.name = name
    element.meaning = meaning
    element.holder = state.holder
    element.formatting = formatting
    state.deepest = max(state.deepest, state.depth + state.left_open)
    state.formatting = max(state.formatting, formatting + state.left_formatting)
    return end


@helper
def _end_tag(html: bytes, start: int, out: Stripped) -> int:
    name, meaning, name_end = _read_name(html, start + 2, False)
    if meaning & BLOCK:
        _put_text(out, GAP)
    if not meaning & ROOT and not _close(out, name, 0) and out.summary[0].depth > _LOOK_BACK:
        out.summary[0].depth = 0  # When in doubt, hide nothing.
        out.summary[0].deepest = MAX_ELEMENTS
        _set_holder(out, 0)
    return _read_attributes(html, start, name_end, out, False)[0]


@helper
def _close(out: Stripped, name: Any, barrier: int) -> bool:
    """Close the innermost element of this name with all that it holds, and say if there was one."""
    state = out.summary[0]
    unclosed = 0
    for depth in range(state.depth, max(state.depth - _LOOK_BACK, 0), -1):
        element = out.stack[depth]
        if element.name == name:
            # A browser may keep what it holds open, and with that whatever hides the text.
            holds_any = depth < state.depth
            closes_siblings = element.meaning & (BLOCK | UNRULY) == BLOCK
            state.misnested |= unclosed > 0 if closes_siblings else holds_any
            if not (element.meaning & CELL and out.stack[depth - 1].meaning & GRID):
                state.left_open += unclosed
                state.left_formatting += out.stack[state.depth].formatting - element.formatting
            state.depth = depth - 1
            _set_holder(out, out.stack[depth - 1].holder)
            return True
        if element.meaning & barrier:
            break
        unclosed += not element.meaning & SIBLING
    return False


@helper
def _read_attributes(
    html: bytes, tag_start: int, tag_end: int, out: Stripped, is_start: bool
) -> tuple[int, bool]:
    """Read on from a tag's name. Return the end of the tag, and whether it was put in `styles`."""
    state = out.summary[0]
    state.tags += 1
    first_link = state.link_count
    is_styled = is_speck = False
    state.alt = state.alt_end = 0
    i = tag_end
    while True:
        while _is_blank(_at(html, i)) or _at(html, i) == _SLASH:
            i += 1
        if i >= len(html) or html[uint64(i)] == _MORE:
            break
        name_start = i
        _, meaning, name_end = _read_name(html, i, True)
        value_start, value_end, i = _read_value(html, name_end)
        state.attributes += 1
        if meaning & ALT and not state.alt:
            state.alt = value_start
            state.alt_end = value_end
        if meaning & EXTENT:
            is_speck |= _is_at_most_one(html, value_start)
        if is_start and meaning & ADDRESS:
            state.links = _copy(html, value_start, value_end, out.links, state.links, END)
            state.link_count += 1
        if is_start and meaning & (STYLING | HREF) and state.styled < MAX_ELEMENTS:
            at = state.styles
            if not is_styled:
                at = _copy(html, tag_start, tag_end, out.styles, at, SEPARATOR)
            at = _copy(html, name_start, name_end, out.styles, at, SEPARATOR)
            value_end = value_start if meaning & HREF else value_end  # All links look alike.
            state.styles = _copy(html, value_start, value_end, out.styles, at, SEPARATOR)
            is_styled = True
    if is_styled:
        out.styles[state.styles - 1] = END
    if is_speck:  # It has no room to show a text.
        state.alt_end = 0
    for link in range(first_link, state.link_count):
        out.link_holders[link] = state.styled + 1 if is_styled else state.holder
    return min(i + 1, len(html)), is_styled


@helper
def _read_name(html: bytes, start: int, is_attribute: bool) -> tuple[Any, int, int]:
    """Return the hash of the name at `start` in lower case, its meaning, and its end."""
    key = uint64(0)
    i = start
    while i < len(html):
        byte = html[uint64(i)]
        if byte <= _MORE and i > start:
            is_equals = is_attribute and byte == _EQUALS
            if _is_blank(byte) or byte in (_MORE, _SLASH) or is_equals:
                break
        key = key * uint64(_NAME_STEP) + uint64(byte | 32 if _is_letter(byte) else byte)
        i += 1
    slot = key % uint64(_NAME_SLOTS)
    while _NAME_TABLE[slot, 0] and _NAME_TABLE[slot, 0] != key:
        slot = (slot + uint64(1)) % uint64(_NAME_SLOTS)
    return key, np.int64(_NAME_TABLE[slot, 1]), i  # type: ignore[return-value]


@helper
def _read_value(html: bytes, i: int) -> tuple[int, int, int]:
    """Return the start and end of the value after an attribute's name, and what comes next."""
    while _is_blank(_at(html, i)):
        i += 1
    if _at(html, i) != _EQUALS:
        return i, i, i
    i += 1
    while _is_blank(_at(html, i)):
        i += 1
    if _at(html, i) in (_QUOTE, _APOSTROPHE):
        end = _find(html, i + 1, html[i])
        return i + 1, end, end + 1
    end = i
    while end < len(html) and not _is_blank(html[uint64(end)]) and html[uint64(end)] != _MORE:
        end += 1
    return i, end, end


@helper
def _find_end_tag(html: bytes, i: int, name: Any) -> int:
    """Return where the text of a script, or the like, ends."""
    for at in range(i, len(html) - 1):
        is_end_tag = html[uint64(at)] == _LESS and html[at + 1] == _SLASH
        if is_end_tag and _read_name(html, at + 2, False)[0] == name:
            return at
    return len(html)


@helper
def _past_comment(html: bytes, i: int) -> int:
    """Return the end of the comment whose text begins at `i`. `<!-->` is a whole comment."""
    for at in range(i, len(html)):
        if html[uint64(at)] == _MORE:
            last = at - 2 if html[at - 1] == _BANG and at - 3 >= i else at - 1
            if html[last] == _DASH and html[last - 1] == _DASH:
                return at + 1
    return len(html)


@helper
def _set_holder(out: Stripped, holder: int) -> None:
    """End the run of text if the next one lies in another styled element."""
    state = out.summary[0]
    if holder != state.holder:
        out.run_holders[state.runs] = state.holder
        state.runs += 1
        state.holder = holder
        _put_text(out, END)


@helper
def _put_text(out: Stripped, byte: int) -> None:
    state = out.summary[0]
    out.text[uint64(state.text)] = byte
    state.text += 1


@helper
def _copy(html: bytes, start: int, end: int, target: Array, at: int, ending: int) -> int:
    """Copy a stretch of the page and then the byte `ending`. Return where the copy ends."""
    for i in range(end - start):
        target[uint64(at + i)] = html[uint64(start + i)]
    target[at + end - start] = ending
    return at + end - start + 1


@helper
def _find(html: bytes, i: int, byte: int) -> int:
    """Return the first place of a byte from `i` on, or the end of the page."""
    while i < len(html) and html[uint64(i)] != byte:
        i += 1
    return min(i, len(html))


@helper
def _at(html: bytes, i: int) -> int:
    return html[uint64(i)] if i < len(html) else END


@helper
def _is_at_most_one(html: bytes, i: int) -> bool:
    """Say whether the number that is written at `i` is 0 or 1."""
    return ord("0") <= _at(html, i) <= ord("1") and not ord("0") <= _at(html, i + 1) <= ord("9")


@helper
def _is_letter(byte: int) -> bool:
    return ord("a") <= byte | 32 <= ord("z")


@helper
def _is_blank(byte: int) -> bool:
    return byte == ord(" ") or (9 <= byte <= 13 and byte != 11)
