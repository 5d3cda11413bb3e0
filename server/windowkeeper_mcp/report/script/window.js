// The window at the chosen call.

const MOST_SHARES = 6;

function headingOf(moment) {
  if (facts.kind === "results") return "The results that the host was given";
  if (moment.source === "now")
    return facts.kind === "saved" ? "The whole history" : "The window now";
  return `${wasSent(moment) ? "What was sent at" : "The history before"} ${nameOf(moment)}`;
}

function remarksOn(moment) {
  if (facts.kind === "results") return "windowkeeper did not see the host's window.";
  const isKnown = isOurs(moment);
  return [
    counted(moment.tokens, "token"),
    moment.budget_tokens && isKnown && ` of a budget of ${commas(moment.budget_tokens)}`,
    moment.measured_tokens && `; the provider counted ${commas(moment.measured_tokens)}`,
    moment.unmanaged_tokens > moment.tokens &&
      `; ${commas(moment.unmanaged_tokens)} with no management`,
    ". ",
    !isKnown && "windowkeeper did not make this window, so the model may have been sent less. ",
    isKnown && moment.source === "now" && "No call is known to have been sent it. ",
    facts.kind === "followed" &&
      "The host added its system prompt and tools, and may lack the notice of a rewind. ",
    moment.is_abandoned && "The history was later rewound past this call.",
  ];
}

function sharesOf(shown) {
  const tokens = new Map();
  for (const [item, form] of shown) {
    tokens.set(sourceOf(item), (tokens.get(sourceOf(item)) ?? 0) + tokensIn(item, form));
  }
  const total = sum([...tokens.values()]) || 1;
  const largest = [...tokens].sort((a, b) => b[1] - a[1]).slice(0, MOST_SHARES);
  const share = ([source, size]) =>
    html("span", html("b", `${Math.round((100 * size) / total)}% `), source);
  return html("p.shares", largest.map(share));
}

function drawWindow() {
  const { moment } = view;
  const shown = everything
    .map((item) => [item, formAt(item, moment)])
    .filter(([, form]) => form != null);
  const render = ([item, form]) => {
    const whole = form !== WHOLE && html("span.quiet", ` of ${commas(item.text.tokens)}`);
    return itemEntry(item, form, [commas(tokensIn(item, form)), whole]);
  };
  fill(
    byId("window"),
    html("h2", headingOf(moment)),
    html("p.quiet", remarksOn(moment)),
    facts.kind !== "results" && moment.records.map(recordEntry),
    sharesOf(shown),
    html("div.list", paged(shown, render, ITEMS_AT_ONCE)),
  );
}

function showWindow(moment) {
  update({ moment });
  byId("window").scrollIntoView();
}
