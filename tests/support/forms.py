"""A page's form as a browser would see it, without the cost of one."""

import json
from html.parser import HTMLParser


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


class Shown(HTMLParser):
    """`values` is what it would send. `unfolded` names the fields that a person sees."""

    def __init__(self, response):
        super().__init__()
        self.values, self.unfolded = {}, set()
        self._folded, self._select, self._area = False, None, None
        self.feed(response.text)

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        name, kind = attrs.get("name"), attrs.get("type")
        if tag == "details":
            self._folded = "open" not in attrs
        if tag in ("input", "select", "textarea") and kind != "hidden" and not self._folded:
            self.unfolded.add(name)
        if tag == "input" and (kind not in ("file", "radio", "checkbox") or "checked" in attrs):
            self.values[name] = attrs.get("value", "").replace("\n", "\r\n" * (kind == "hidden"))
        elif tag == "textarea":
            self._area, self.values[name] = name, ""
        elif tag == "select":
            self._select, self.values[name] = name, None
        elif tag == "option" and ("selected" in attrs or self.values.get(self._select, "") is None):
            self.values[self._select] = attrs["value"]

    def handle_data(self, data):
        if self._area:
            self.values[self._area] = data.removeprefix("\n").replace("\n", "\r\n")

    def handle_endtag(self, tag):
        self._area = None
        self._select = None if tag == "select" else self._select
        self._folded = self._folded and tag != "details"
