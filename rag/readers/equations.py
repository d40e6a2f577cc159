"""Equations on one line, with the brackets that their layout stands for: `(a+b)/(c-d)`, `x^2`, `√(x+1)`."""

import re
from itertools import pairwise
from unicodedata import combining

from istok.rag.readers.inline import grouped
from istok.rag.readers.markup import Element

# Office names an element's parts, and MathML gives them in this order.
_MATHML_PARTS = {
    "mfrac": ("num", "den"),
    "mroot": ("e", "deg"),
    **dict.fromkeys(("msup", "mover"), ("e", "sup")),
    **dict.fromkeys(("msub", "munder"), ("e", "sub")),
    **dict.fromkeys(("msubsup", "munderover"), ("e", "sub", "sup")),
}
_SEPARATORS = {"m": "; ", "mtable": "; ", "eqArr": "; ", "oMathPara": "; ", "mr": ", ", "mtr": ", "}
# An accent that is written as a sign of its own, and the form of it that joins a letter.
_ACCENTS = dict(
    zip("¯‾^ˆ~˜˙¨→´", "\u0305\u0305\u0302\u0302\u0303\u0303\u0307\u0308\u20d7\u0301", strict=True)
)
_OPEN_SCRIPT = re.compile(r"[_^][^\W_]+$")


def equation_text(element: Element) -> str:
    """Of an equation in Office's markup or in MathML."""
    name = str(element.tag)
    if name in ("t", "mi", "mn", "mo", "mtext", "ms"):
        return element.text or ""
    if name.startswith("annotation") or name in ("del", "mphantom"):
        return ""
    children = [child for child in element if not str(child.tag).endswith("Pr")]
    texts = [equation_text(child) for child in children]
    parts = dict(zip(_MATHML_PARTS.get(name) or [child.tag for child in children], texts, strict=False))
    signs = {"sub": "_", "sup": "^", "lim": "^" if name == "limUpp" else "_"}
    scripts = "".join(_script(sign, parts[part]) for part, sign in signs.items() if parts.get(part))
    body = parts.get("e", "")
    match name:
        case "acc" | "bar":
            accent = _sign(element, "chr", "^" if name == "acc" else "¯")
            return grouped(body) + _ACCENTS.get(accent, accent)
        case "mover" if (accent := parts.get("sup", "")) in _ACCENTS or (accent and combining(accent[0])):
            return grouped(body) + _ACCENTS.get(accent, accent)
        case "f" | "mfrac" if _sign(element, "type", element.get("linethickness", "")) in ("noBar", "0"):
            return "; ".join(texts)
        case "f" | "mfrac":
            return f"({grouped(parts.get('num', ''))}/{grouped(parts.get('den', ''))})"
        case "d" | "mfenced":
            opening = _sign(element, "begChr", element.get("open", "("))
            closing = _sign(element, "endChr", element.get("close", ")"))
            return opening + _sign(element, "sepChr", ",").join(texts) + closing
        case "rad" | "mroot" | "msqrt":
            body = grouped(body or "".join(texts))
            return f"{body}^(1/{grouped(parts['deg'])})" if parts.get("deg") else f"√{body}"
        case "nary":
            return f"{_sign(element, 'chr', '∫')}{scripts} {grouped(body)}"
        case "func":
            return f"{parts.get('fName', '')} {grouped(body)}"
    if scripts:
        return grouped(body) + scripts
    # Or the next factor would pass for a part of the exponent.
    return _SEPARATORS.get(name, "").join(
        f" {text}" if text[:1].isalnum() and _OPEN_SCRIPT.search(before) else text
        for before, text in pairwise(["", *texts])
    )


def _script(sign: str, text: str) -> str:
    """Letters below are a name, as in I_max. Above, they are a product."""
    return f"^({text})" if sign == "^" and len(text) > 1 and text.isalpha() else sign + grouped(text)


def _sign(element: Element, name: str, default: str) -> str:
    setting = element.find(f"{element.tag!s}Pr/{name}")
    return default if setting is None else setting.get("val", "")
