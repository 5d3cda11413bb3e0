// "Why did it forget?": where a text came, when it left, why, and where else it is.

const HITS_AT_ONCE = 8;
const MOST_SOURCES = 4; // named in the answer
const AROUND = 70; // characters on each side of what was found

let found = null;

/** Finds the query in any case, also as JSON would have escaped it. */
function patternOf(query) {
  const escaped = JSON.stringify(query).slice(1, -1);
  const ascii = escaped.replace(
    /[^\0-\x7f]/g,
    (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
  const literal = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return new RegExp(`(${[...new Set([query, escaped, ascii])].map(literal).join("|")})`, "i");
}

/** The item with a test of its forms, if any of them has the text. A marker may, by a name. */
function hitIn(item, pattern) {
  const isItsId = pattern.test(item.call_id ?? "") && !pattern.test(item.text.start ?? "");
  const forms = new Set([WHOLE, ...item.changes.map((change) => change.after).filter(Boolean)]);
  const having = [...forms].filter(
    (form) => isItsId || pattern.test(textIn(item, form).start ?? ""),
  );
  return having.length > 0 && { item, having, has: (form) => having.includes(form) };
}

function search(query) {
  const pattern = query && patternOf(query);
  const hits = query ? everything.map((item) => hitIn(item, pattern)).filter(Boolean) : [];
  found = query && { pattern, hits };
  update({ presence: moments.map((moment) => hits.some((hit) => isThere(hit, moment))) });
}

const isThere = (hit, moment) => hit.has(formAt(hit.item, moment));

/** The change by which a hit came to have the form that it has at this moment. */
function changeBefore(hit, moment) {
  const since = moments[moment.index - 1]?.stages ?? 0;
  const changes = hit.item.changes.filter(({ stage }) => since <= stage && stage < moment.stages);
  return (
    changes.findLast(({ before, after }) => hit.has(before) !== hit.has(after)) ?? changes.at(-1)
  );
}

function causeOf({ record, reason }) {
  return record ? `${reasonOf(record)} (record ${record.id})` : reason;
}

function cameAt({ iteration, kind }) {
  if (iteration == null) return "";
  if (!iteration) return "at the start";
  if (facts.kind === "results") return `as result ${iteration}`;
  return `${kind === "user" || kind === "system" ? "after" : "with"} call ${iteration}`;
}

/** A marker names what it stands for, but the model does not see those lines. */
function isOnlyNamed(hit, form) {
  if (!form || !hit.has(form)) return false;
  const having = textIn(hit.item, form)
    .start?.split("\n")
    .filter((line) => found.pattern.test(line));
  return having?.length > 0 && having.every((line) => MARKER.test(line));
}

function stateOf(hit, form) {
  if (form === undefined) return undefined;
  if (form === OUT) return isNotice(hit.item) ? "replaced" : "dropped";
  if (form === WHOLE) return "whole";
  if (isOnlyNamed(hit, form)) return "shortened, and only a marker names this";
  return hit.has(form) ? "in an excerpt that has it" : "shortened, and this was lost";
}

function trailOf(hit) {
  const forms = runsOf(moments, (moment) => formAt(hit.item, moment));
  const runs = runsOf(forms, (run) => stateOf(hit, run.key)).map(({ key, first, last }) => ({
    key,
    first: first.first,
    last: last.last,
  }));
  return runs
    .filter((run) => run.key)
    .map((run) => {
      const change = changeBefore(hit, run.first);
      const state = html(isThere(hit, run.first) ? "span.in" : "span.out", run.key);
      const when = button("link", spanOf(run), () => showWindow(run.first));
      const isBack = change?.record && growthOf(change) > 0;
      const cause = isBack ? `, by record ${change.record.id}` : change && `; ${causeOf(change)}`;
      return html("li", when, ": ", state, cause);
    });
}

/** The latest change, up to the chosen moment, that lost a hit. It may never have been sent. */
function lastLoss(hit) {
  const { item, has } = hit;
  const isLoss = ({ stage, before, after }) =>
    stage < view.moment.stages && has(before) && !has(after);
  return item.changes.findLast(isLoss);
}

function snippetOf({ item, having }, pattern) {
  const text = textIn(item, having[0]).start ?? "";
  const at = text.search(pattern);
  if (at < 0) return html("code.snippet", "call id ", highlighted(item.call_id, pattern));
  const linesUpTo = text.slice(0, at).split("\n");
  const [before, rest] = [linesUpTo.at(-1), text.slice(at, at + 2 * AROUND).split("\n")[0]];
  const where = having[0] === WHOLE ? `line ${linesUpTo.length}: ` : "in a marker: ";
  const line = highlighted(before.slice(-AROUND) + rest, pattern);
  return html("code.snippet", html("span.quiet", where), line);
}

function hitCard(hit) {
  const { item } = hit;
  const loss = !isThere(hit, view.moment) && lastLoss(hit);
  const form = loss ? (loss.after ?? loss.before) : (formAt(item, view.moment) ?? WHOLE);
  return html(
    "div.hit",
    html("p", html("b", sourceOf(item)), gistOf(item), html("span.whole.came", cameAt(item))),
    snippetOf(hit, found.pattern),
    html("ul.trail", trailOf(hit)),
    entry("original", form ? "What its excerpt kept and lost" : "All of it", () =>
      itemBody(item, form, found.pattern),
    ),
  );
}

function placeSearched() {
  if (facts.kind === "results") return "what the host was given";
  const place = isOurs(view.moment) ? "the window" : "the history";
  return view.moment.source === "now" ? place : `${place} at ${nameOf(view.moment)}`;
}

/** The answer for the chosen moment, in a few sentences, and the record to blame. */
function answerFor(there, gone) {
  const first = found.hits.find((hit) => hit.item.iteration != null);
  const came = first && `It first came ${cameAt(first.item)} (${sourceOf(first.item)}). `;
  if (there.length) {
    const source = (hit) =>
      isOnlyNamed(hit, formAt(hit.item, view.moment)) ? "marker" : sourceOf(hit.item);
    const sources = [...new Set(there.map(source))];
    const named =
      sources.length > MOST_SOURCES ? [...sources.slice(0, MOST_SOURCES), "…"] : sources;
    const where = `${counted(there.length, "place")} (${named.join(", ")})`;
    const others = gone.length > 0 && `It has left ${counted(gone.length, "other place")}.`;
    return html("p", html("b.in", `In ${placeSearched()}`), `, in ${where}. `, came, others);
  }
  const verdict = html("b.out", `Not in ${placeSearched()}. `);
  if (!gone.length) return html("p", verdict, came);
  const loss = lastLoss(gone[0]);
  const next = moments.find((moment) => moment.stages > loss.stage);
  const when = next.source === "now" ? "" : ` before ${nameOf(next)}`;
  const how = loss.after === OUT ? "dropped" : "lost to an excerpt";
  const isUnseen = facts.kind !== "results" && !view.presence.includes(true);
  return [
    html(
      "p",
      verdict,
      came,
      `Its last copy was ${how}${when}: ${causeOf(loss)}.`,
      isUnseen && " No call had it.",
    ),
    loss.record && recordEntry(loss.record),
  ];
}

function drawSearch() {
  if (!found) return [byId("answer"), byId("hits")].forEach((part) => fill(part));
  const there = found.hits.filter((hit) => isThere(hit, view.moment));
  // Notices are reworded at most cuts, and their earlier wordings would crowd out the rest.
  const others = found.hits.filter(
    (hit) => !isThere(hit, view.moment) && hit.item.kind !== "notice",
  );
  const gone = others.filter(lastLoss).sort((a, b) => lastLoss(b).stage - lastLoss(a).stage);
  const unsearched = everything.filter(
    ({ text }) => text.start === null || text.charactersLeft,
  ).length;
  fill(
    byId("answer"),
    found.hits.length
      ? answerFor(there, gone)
      : html("p", html("b", "Not found in this conversation.")),
    unsearched > 0 &&
      html(
        "p.quiet",
        `${counted(unsearched, "text")} could not be searched in full: erased, or too long for this page.`,
      ),
  );
  const toCome = others.filter((hit) => !lastLoss(hit));
  fill(byId("hits"), paged([...there, ...gone, ...toCome], hitCard, HITS_AT_ONCE));
}
