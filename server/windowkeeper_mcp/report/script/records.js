// Records: why each one acted, and what it changed from the window just before.

const ITEMS_AT_ONCE = 200;
const EFFECTS = {
  dropped: "Dropped",
  shortened: "Shortened",
  grown: "Given more room than before",
  notice: "Notices and summaries",
};

const growthOf = ({ item, before, after }) => tokensIn(item, after) - tokensIn(item, before);

function reasonOf(record) {
  return record.reason ?? "no reason was stored";
}

function effectOf(change) {
  if (isNotice(change.item)) return "notice";
  if (change.after === OUT) return "dropped";
  return growthOf(change) < 0 ? "shortened" : "grown";
}

function placeOf(record) {
  if (facts.kind === "results") return `at result ${commas(record.iteration)}`;
  if (!record.moment) return "at the end of an abandoned branch";
  if (record.moment.source === "now") return "since the last call";
  return `before ${nameOf(record.moment)}${record.moment.is_abandoned ? ", later abandoned" : ""}`;
}

function recordEntry(record) {
  const { tokens_before: before, tokens_after: after } = record;
  const summary = [
    html("b", `Record ${record.id}`),
    html("span.quiet", placeOf(record)),
    html("span.why", reasonOf(record)),
    html("span.number", `${commas(before)} → ${commas(after)} `, html("b", signed(after - before))),
  ];
  return entry("record", summary, () => recordBody(record));
}

function recordBody(record) {
  const { changes, saved_tokens: saved } = record.stage;
  const framing = -saved - sum(changes.map(growthOf));
  const isRecounted = saved !== record.tokens_before - record.tokens_after;
  const budget = record.budget_tokens ? `, with a budget of ${commas(record.budget_tokens)}` : "";
  const time = record.created_at.slice(0, 19).replace("T", " ");
  return [
    html(
      "p.quiet",
      `By ${record.strategy} at ${time} UTC${budget}. `,
      `It left ${counted(record.cache_tokens_rewritten, "token")} to be cached again. `,
      record.note && record.note !== record.reason && `Note: ${record.note}. `,
      record.moment && button("link", "Show that window", () => showWindow(record.moment)),
    ),
    Object.entries(EFFECTS).map(([effect, heading]) =>
      changeGroup(
        heading,
        changes.filter((change) => effectOf(change) === effect),
      ),
    ),
    framing !== 0 &&
      html("p.quiet", "Messages' own overhead: ", html("span.growth", signed(framing))),
    isRecounted && html("p.quiet", `These come to ${signed(-saved)} by windowkeeper's own count.`),
    holdsOf(record),
  ];
}

function changeGroup(name, changes) {
  const render = ({ item, before, after }) => {
    const figures = `${commas(tokensIn(item, before))} → ${commas(tokensIn(item, after))}`;
    return itemEntry(item, after ?? before, figures);
  };
  const growth = html("span.growth.quiet", signed(sum(changes.map(growthOf))));
  const heading = html("h3", `${name} `, growth);
  return changes.length > 0 && html("div.group", heading, paged(changes, render, ITEMS_AT_ONCE));
}

function holdsOf(record) {
  const held = record.refusals.map(({ hold, turns }) => {
    const tools = hold === "last-tool-result" ? ` (${record.pinned.join(", ")})` : "";
    const meaning = facts.holds[hold] && `: ${facts.holds[hold]}${tools}`;
    return html("li", `${counted(turns, "turn")} by `, html("code", hold), meaning);
  });
  return [
    held.length > 0 && [html("h3", "Held"), html("ul", held)],
    record.stood_down &&
      html("p", "last-tool-result stood down: it alone kept the window over budget."),
  ];
}

function drawRecords() {
  const newestFirst = facts.records.toReversed();
  fill(
    byId("records"),
    html("h2", `${counted(records.size, "record")}, newest first`),
    paged(newestFirst, recordEntry, ITEMS_AT_ONCE),
    !records.size && html("p", "windowkeeper has taken nothing out of this window."),
  );
}
