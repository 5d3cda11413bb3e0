// Showing one item: its name, its text, and an excerpt in its original.

const LINES_AT_ONCE = 1000;
const SPEAKERS = {
  preamble: "system prompt or tools",
  system: "system",
  user: "user",
  reply: "assistant",
  thinking: "thinking",
  notice: "notice",
  summary: "summary",
};

function sourceOf(item) {
  return SPEAKERS[item.kind] ?? `${item.tool ?? "a tool's"} ${item.kind}`;
}

/** A result is known by the arguments of its call. */
function gistOf(item) {
  const { start } = (items.get(item.call) ?? item).text;
  return html("code.gist.quiet", start?.slice(0, 300) ?? "erased");
}

function itemEntry(item, form, figures) {
  const summary = [html("b", sourceOf(item)), gistOf(item), html("span.number", figures)];
  return entry("item", summary, () => itemBody(item, form));
}

/** The original, with what the form lacks of it marked. It opens at a find, or a kept line. */
function itemBody(item, form, pattern) {
  if (item.text.start === null) return html("p.quiet", 'Erased under retention="discard".');
  const excerpt = form ? textIn(item, form) : undefined;
  const lines = markedLines(item.text.start, excerpt?.start ?? undefined);
  const asSent = () => textBox(markedLines(excerpt.start), pattern, false);
  return [
    excerpt?.start && html("p.fates", fatesOf(lines), " ", whenSent(item, form)),
    textBox(lines, pattern, true),
    [item.text, excerpt].map((text) => text?.charactersLeft > 0 && cutShort(text)),
    item.recover_at && html("p.quiet", "In ", html("code.span", item.recover_at)),
    excerpt?.start && entry("excerpt", "The excerpt itself, with its markers", asSent),
  ];
}

function cutShort(text) {
  return html(
    "p.quiet",
    `${counted(text.charactersLeft, "more character")} did not fit this page.`,
  );
}

function fatesOf(lines) {
  const count = (fate) => lines.filter((line) => line.fate === fate).length;
  const partly = count("partly") ? `, ${commas(count("partly"))} in part (±)` : "";
  const kept = `The excerpt kept ${commas(count("kept"))} (+)${partly}`;
  return `${kept} and lost ${commas(count("lost"))} (−) of ${counted(lines.length, "line")}.`;
}

function whenSent(item, form) {
  if (facts.kind === "results") return "The host was given it.";
  const sent = moments.filter((moment) => wasSent(moment) && formAt(item, moment) === form);
  if (!sent.length) return "No call is known to have been sent it.";
  return `It was sent at ${spanOf({ first: sent[0], last: sent.at(-1) })}.`;
}

function textBox(lines, pattern, hasNumbers) {
  const render = (line, index) => {
    const element = html(line.fate ? `div.line.${line.fate}` : "div.line", lineText(line, pattern));
    if (hasNumbers) element.dataset.number = index + 1;
    return element;
  };
  const isWanted = (line) => (pattern ? pattern.test(line.text) : line.fate !== "lost");
  const found = Math.max(0, lines.findIndex(isWanted));
  const start = found < LINES_AT_ONCE ? 0 : found - 20;
  const box = html("div.text", paged(lines, render, LINES_AT_ONCE, start));
  requestAnimationFrame(() => {
    box.scrollTop = box.querySelectorAll(".line")[found - start].offsetTop - box.clientHeight / 3;
  });
  return box;
}

function lineText({ text, fate, kept }, pattern) {
  if (fate !== "partly") return html("span", highlighted(text, pattern));
  const stretches = runsOf(kept.keys(), (offset) => kept[offset]).map(({ key, first, last }) =>
    html(key ? "span" : "span.part-lost", highlighted(text.slice(first, last + 1), pattern)),
  );
  return html("span", stretches);
}
