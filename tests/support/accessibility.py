"""axe-core on the page as it stands: in light on a desktop, then in dark on a phone."""

from axe_playwright_python.base import AXE_SCRIPT

PHONE = {"width": 390, "height": 844}
EVERY_RULE = {"rules": {"target-size": {"enabled": True}}}  # WCAG 2.2's is off by default.
BY_COLOUR_OR_WIDTH = {
    "runOnly": [
        "color-contrast",
        "link-in-text-block",
        "scrollable-region-focusable",
        "target-size",
    ]
}
SERIOUS = """async (options) => {
  document.getAnimations().forEach((each) => each.finish()); // Colours fade to the other scheme.
  const { violations } = await axe.run({ ...options, resultTypes: ["violations"], preload: false });
  return violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`));
}"""


def serious_findings(page):
    page.wait_for_load_state()
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE_SCRIPT)
    found, desktop = page.evaluate(SERIOUS, EVERY_RULE), page.viewport_size
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size(PHONE)
    found += [f"Dark, on a phone: {each}" for each in page.evaluate(SERIOUS, BY_COLOUR_OR_WIDTH)]
    if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
        found.append("It is wider than a phone.")
    page.emulate_media(color_scheme="light")
    page.set_viewport_size(desktop)
    return found


def assert_accessible(page):
    found = serious_findings(page)
    assert not found, "\n".join([page.url, *found])
