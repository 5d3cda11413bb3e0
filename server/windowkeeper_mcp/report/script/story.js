// The conversation's facts, and the form that each item had at each moment.
// A form is WHOLE, the id of an excerpt, or OUT. See accounts/timeline.py.

const WHOLE = 0;
const OUT = null;
const facts = JSON.parse(byId("facts").textContent);
const { moments, stages } = facts;
const textOf = ([start, charactersLeft, tokens]) => ({ start, charactersLeft, tokens });
const records = new Map(facts.records.map((record) => [record.id, record]));
const items = new Map(facts.items.map((item) => [item.id, item]));
const preambles = Object.entries(facts.preambles).map(([id, text]) => ({
  id: Number(id),
  kind: "preamble",
  text,
}));
const everything = [...preambles, ...facts.items];

for (const item of everything) Object.assign(item, { text: textOf(item.text), changes: [] });
stages.forEach((stage, index) => {
  const record = records.get(stage.record);
  stage.changes = stage.changes.map(([id, before, after, reason]) => {
    const change = { item: items.get(id), before, after, reason, record, stage: index };
    change.item.changes.push(change);
    return change;
  });
  if (record) record.stage = stage;
});
moments.forEach((moment, index) => {
  moment.index = index;
  moment.records = moment.records.map((id) => Object.assign(records.get(id), { moment }));
});

const textIn = (item, form) => (form ? textOf(facts.excerpts[form]) : item.text);
const tokensIn = (item, form) => (form === OUT ? 0 : textIn(item, form).tokens);
const isNotice = (item) => item.id < 0;
const wasSent = (moment) => moment.source === "request" || moment.source === "step";
const isOurs = (moment) => facts.kind !== "saved" && moment.source !== "history";
const nameOf = (moment) => (moment.source === "now" ? "now" : `call ${moment.name}`);

/** Undefined if the item had not come yet. */
function formAt(item, moment) {
  if (item.kind === "preamble") return moment.preamble.includes(item.id) ? WHOLE : undefined;
  if (item.id > moment.last_part) return undefined;
  const latest = item.changes.findLast((change) => change.stage < moment.stages);
  if (latest) return latest.after;
  return item.starts_in_window ? WHOLE : undefined;
}

function spanOf({ first, last }) {
  if (first === last) return nameOf(first);
  return last.source === "now" ? `${nameOf(first)} to now` : `calls ${first.name} to ${last.name}`;
}

/** The parts of the page tell each other of a new moment or query through this. */
const view = { moment: moments.at(-1), presence: null, listeners: [] };

function update(changes) {
  Object.assign(view, changes);
  for (const listener of view.listeners) listener(changes);
}
