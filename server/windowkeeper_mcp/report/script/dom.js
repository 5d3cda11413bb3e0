// Making elements. A string always becomes a text node, so conversation text stays text.

const byId = (id) => document.getElementById(id);

/** Children may be nested in arrays. Those that are false, null or empty are left out. */
function fill(parent, ...children) {
  parent.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) parent.append(child);
  return parent;
}

/** `html("p.quiet", "Hello")` */
function html(tagAndClasses, ...children) {
  const [tag, ...classes] = tagAndClasses.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  return fill(element, children);
}

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return fill(element, children);
}

function button(kind, label, onclick) {
  return Object.assign(html(`button.${kind}`, label), { onclick });
}

/** A line that opens. Its body is made only then, so that a long session stays quick. */
function entry(kind, summary, makeBody) {
  const details = html(`details.entry.${kind}`, html("summary", summary));
  const addBody = () => details.append(html("div", makeBody()));
  details.addEventListener("toggle", addBody, { once: true });
  return details;
}

/** Elements for `size` of the things from `start` on, with buttons that bring the rest. */
function paged(things, render, size, start = 0) {
  const page = (from, to) => things.slice(from, to).map((thing, n) => render(thing, from + n));
  const more = (label, make) =>
    button("more", label, ({ target }) => target.replaceWith(...make().filter(Boolean)));
  const earlier = (to) => {
    const from = Math.max(0, to - size);
    return to > 0 && more(`${commas(to)} earlier`, () => [earlier(from), ...page(from, to)]);
  };
  const later = (from) =>
    from < things.length &&
    more(`${commas(things.length - from)} more`, () => [
      ...page(from, from + size),
      later(from + size),
    ]);
  return [earlier(start), page(start, start + size), later(start + size)];
}

/** The text, with what a pattern finds in it marked. */
function highlighted(text, pattern) {
  if (!pattern) return text;
  return text.split(pattern).map((piece, n) => (n % 2 ? html("mark", piece) : piece));
}
