// The search. A step's number finds that step, and words find ops, weights and modules.

// PyTorch's layers name their attentions in short forms that a student would not type.
const LONG_FORMS = [
  ["multihead_attn", "cross attention"],
  ["attn", "attention"],
];

const wordsOf = (text) => text.toLowerCase().match(/[\p{L}\p{N}]+|[*+/@]/gu) ?? [];

// Returns the entries that match the query, best first.
function matches(query, entries) {
  const number = query.match(/^\s*(?:step\s*|#)?(\d+)\s*$/i)?.[1];
  if (number) return entries.filter(({ frame }) => frame === frameOfStep(+number));
  const time = query.match(/\btime\s+step\s*(\d+)/i);
  const wanted = wordsOf(query.replace(time?.[0] ?? "", ""));
  const phrase = ` ${wanted.join(" ")} `;
  const scored = entries.flatMap((entry) => {
    const { frame, path } = entry;
    if (time && data.boxes[frame.box].timeStep !== +time[1]) return [];
    const module = path.at(-1) ?? "";
    const longForms = LONG_FORMS.filter(([short]) => `${module} ${frame.title}`.includes(short));
    const title = wordsOf(frame.title);
    const all = [...title, ...wordsOf(`${module} ${longForms.map(([, long]) => long).join(" ")}`)];
    // A number must match whole, so that 1 does not find 11.
    const isFound = (word) => all.some((other) => (/^\d+$/.test(word) ? other === word : other.includes(word)));
    if (!wanted.every(isFound)) return [];
    // Whole words count most, and they count again in the title, or in the order of the query.
    const count = (words) => wanted.filter((word) => words.includes(word)).length;
    const isPhrase = ` ${all.join(" ")} `.includes(phrase);
    const isOp = wanted.some((word) => frame.title.includes(`= ${word}(`));
    return { entry, score: 4 * count(all) + count(title.filter(isNaN)) + 2 * isPhrase + 3 * isOp };
  });
  return scored.sort((a, b) => b.score - a.score).map(({ entry }) => entry);
}
