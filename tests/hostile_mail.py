"""Generated mails that break a parser, or that would hold one up. Each says "prize" in its body."""

HTML = b"Content-Type: text/html\n\n"
BASE64 = b"\nContent-Transfer-Encoding: base64\n\ncHJpemU=\xff"


def nested_parts(depth):
    openings = (
        b"Content-Type:multipart/mixed;boundary=%d\n\n--%d\n" % (i, i) for i in range(depth)
    )
    return b"".join(openings) + b"\nprize"


def nested_selectors(function, depth):
    selector = function * depth + b"x" + b" div)" * depth + b" div"
    return HTML + b"<style>" + selector + b"{display:none}</style>" + b"<div>" * 60 + b"prize"


def open_formatting(start, count, tag=b"<b a=%d>"):
    tags = b"".join(tag % i for i in range(count))
    return HTML + b"<p hidden>x</p>" + start + tags + b"<p>x" * count + b" prize"


def hostile_mails(scale=1):
    """By name. Those that can be made larger are `scale` times the size that first did harm."""
    properties = b"".join(b"*{a%d:b}" % i for i in range(10_000 * scale))
    words = b"=?utf-8?q?a" * 400 * scale + b"x=?utf-16?b?2A==?=" * 4000 * scale
    return {
        "half a pair in a page": b"Content-Type: text/html; charset=utf-7\n\n"
        b"<style>p{}</style>prize +2AA-",
        "half a pair in a name": b"Content-Type:;name*=utf-7''+2AA-\n\nprize",
        "a broken escape": b"Subject:=?k?q?=1B.J=1BN=1B$B?=\n\nprize",
        "a broken escape in its charset": b"Content-Type: text/plain; charset=iso-2022-jp-2\n\n"
        b"prize \x1b.J\x1bN\x1b$B",
        "idna": b"Content-Type: text/plain; charset=idna" + BASE64,
        "punycode": b"Content-Type: text/plain; charset=punycode" + BASE64,
        "undefined": b"Content-Type: text/plain; charset=undefined" + BASE64,
        "misnumbered names": b"Content-Type: text/plain;name*0;name*" + BASE64,
        "nested parts": nested_parts(12_000 * min(scale, 40)),
        "nested forwards": b"Content-Type:message/rfc822\n\n" * 9000 * scale + b"\nprize",
        ":is": nested_selectors(b":is(", 8 * scale),
        ":not": nested_selectors(b":not(:not(", 4 * scale).replace(b"div)", b"div))"),
        ":where": nested_selectors(b":where(", 8 * scale),
        ":is, escaped": nested_selectors(b":\\69s(", 8 * scale),
        ":is, commented": nested_selectors(b":/**/is(", 8 * scale),
        ":nth-child": nested_selectors(b":nth-child(1 of ", 8 * scale),
        "properties": HTML + b"<style>%b</style>%bprize" % (properties, b"<p>" * 16),
        "template": open_formatting(b"<template><p>", 5000 * scale),
        "svg title": open_formatting(b"<svg><title><p>", 5000 * scale),
        "svg style": open_formatting(b"<svg><style><p>", 5000 * scale),
        "passed over": open_formatting(b"", 4000 * scale, b"<p><b a=%d></p>"),
        "cells of no table": open_formatting(b"", 3000 * scale, b"<p><td><b a=%d></td>"),
        "open encoded words": b"Subject: " + words + b"; a=b" * 10_000 * scale + b"\n\nprize",
        "ends of encoded words": b"Subject: =?" + b"a?=" * 300_000 * min(scale, 30) + b"\n\nprize",
    }
