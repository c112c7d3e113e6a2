// Lists what would fail WCAG AA on the page as it stands: weak contrast, controls with no name, and sideways scrolling.
(() => {
  const channels = (colour) => colour.match(/[\d.]+/g).map(Number);
  const luminance = (colour) => {
    const [r, g, b] = channels(colour).map((c) => (c /= 255) <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  };
  const background = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return channels(colour)[3] === 0 ? background(element.parentElement) : colour;
  };
  const faults = new Set();
  for (const element of document.querySelectorAll("body :not(svg, svg *, option)")) {
    if (element.matches("input:not([type=hidden]), select, textarea") && !element.labels.length) faults.add("no label: " + element.outerHTML);
    if (!element.checkVisibility()) continue;
    if (element.matches("a, button") && (!element.textContent.trim() || element.tabIndex < 0)) faults.add("not usable by keyboard: " + element.outerHTML);
    if (![...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim())) continue;
    const [dark, light] = [getComputedStyle(element).color, background(element)].map(luminance).sort((a, b) => a - b);
    if ((light + 0.05) / (dark + 0.05) < 4.5) faults.add("weak contrast: " + element.cloneNode().outerHTML);
  }
  if (document.documentElement.scrollWidth > innerWidth) faults.add("the page scrolls sideways");
  return [...faults];
})()
