// Numbers and lists.

const commas = new Intl.NumberFormat("en-US").format;
const signed = (number) => (number < 0 ? "−" : "+") + commas(Math.abs(number));
const counted = (number, noun) => `${commas(number)} ${noun}${number === 1 ? "" : "s"}`;
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** Runs of neighbouring things with the same key, each as `{key, first, last}`. */
function runsOf(things, keyOf) {
  const runs = [];
  for (const thing of things) {
    const key = keyOf(thing);
    if (runs.length && runs.at(-1).key === key) runs.at(-1).last = thing;
    else runs.push({ key, first: thing, last: thing });
  }
  return runs;
}
