// Finding an excerpt in its original. It keeps its text in order, but it may leave out white
// space and line numbers, and may keep only part of a long line.

const MARKER = /^\[\.\.\. .*\]$/;
const OWN_SPAN = /^(?!.*; all gaps -> ).* -> .*\.txt:(?:\d+-)?(\d+)\]$/;
const LINE_COUNT = /^\[\.\.\. (\d+) (?:\w+ )?lines?\b/;
const LINE_NUMBER = /^\s*\d+[\t→:|]/;

/** For each character of the original, 1 if the excerpt has it. */
function keptCharacters(original, excerpt) {
  const kept = new Uint8Array(original.length);
  const lineStarts = [0, ...Array.from(original.matchAll(/\n/g), (found) => found.index + 1)];
  const findLoosely = looseFinder(original);
  const isMarker = (line) => MARKER.test(line) && !original.includes(line);
  let cursor = 0;
  let resumesAt = 0; // by what the latest marker says

  function keep(text, mustBeExact) {
    const start = original.indexOf(text, resumesAt);
    const loose = findLoosely(text, resumesAt) ?? findLoosely(text, cursor);
    const isExact = start >= 0 && (!loose || start <= loose[0]);
    const found = isExact ? [start, start + text.length] : !mustBeExact && loose;
    if (!found) return false;
    kept.fill(1, ...found);
    cursor = resumesAt = found[1];
    return true;
  }

  function skip(marker) {
    const linesBegun = lineStarts.findLastIndex((start) => start < cursor) + 1;
    const lines = LINE_COUNT.exec(marker);
    const span = OWN_SPAN.exec(marker);
    // A gap that is not of whole lines may end in the middle of its last one.
    const line = span ? span[1] - (lines ? 0 : 1) : lines ? linesBegun + Number(lines[1]) : 0;
    resumesAt = Math.max(cursor, lineStarts[line] ?? 0);
  }

  const lines = excerpt.split(/(?<=\n)/);
  for (const run of runsOf(lines.keys(), (n) => isMarker(lines[n].trimEnd()))) {
    const own = lines.slice(run.first, run.last + 1);
    if (run.key) for (const marker of own) skip(marker.trimEnd());
    else if (!keep(own.join(""), true)) for (const line of own) keep(line, false);
  }
  return kept;
}

/** Finds a text from an offset on, whatever its white space, as `[start, end]`. */
function looseFinder(original) {
  const squeezed = original.replace(/\s/g, "");
  const offsets = new Uint32Array(squeezed.length);
  const before = new Uint32Array(original.length + 1); // how many of them precede an offset
  for (let offset = 0, count = 0; offset < original.length; offset++) {
    if (original[offset] === squeezed[count]) offsets[count++] = offset;
    before[offset + 1] = count;
  }
  return (text, from) => {
    const wanted = text.replace(/\s/g, "");
    const start = wanted ? squeezed.indexOf(wanted, before[from]) : -1;
    return start < 0 ? null : [offsets[start], offsets[start + wanted.length - 1] + 1];
  };
}

/** Each line as `{text, start}`. With an excerpt it has a `fate` too, and what is `kept` of it. */
function markedLines(original, excerpt) {
  let end = 0;
  const lines = original
    .replace(/\n$/, "")
    .split("\n")
    .map((text) => {
      const start = end;
      end += text.length + 1;
      return { text, start };
    });
  if (excerpt === undefined) return lines;
  const kept = keptCharacters(original, excerpt);
  for (const line of lines) {
    const { text, start } = line;
    const number = LINE_NUMBER.exec(text)?.[0] ?? "";
    const rest = text.slice(number.length);
    const first = start + text.length - rest.trimStart().length;
    const content = kept.subarray(first, first + rest.trim().length);
    line.kept = kept.subarray(start, start + text.length);
    const lineEnd = kept[start + text.length] ?? kept[start - 1]; // the last may have none
    if (!content.length) line.fate = lineEnd ? "kept" : "lost";
    else line.fate = content.every(Boolean) ? "kept" : content.some(Boolean) ? "partly" : "lost";
  }
  return lines;
}
