// Finding rows by their label. One is picked only if no other could be meant.
const labelled = new Map(); // The rows of each label.
let spellings; // Each label's loose forms. They are made at the first search.

const squeezed = (text) => text.replace(/[^\p{L}\p{M}\p{N}]/gu, "");

function indexLabels() {
  facts.labels.forEach((label, row) => {
    const text = tidy(label);
    labelled.get(text)?.push(row) ?? labelled.set(text, [row]);
  });
}

// Rows whose label is not `label`: those that fold to the same text, and those that only resemble it.
function looseMatches(label) {
  spellings ??= [...labelled].map(([text, rows]) => {
    const key = folded(text);
    return { text, rows, key, bare: squeezed(key) };
  });
  const sought = folded(label) || label;
  const bare = squeezed(sought);
  const words = sought.split(/[ ,]+/).filter(Boolean);
  const holdsWords = (key) => words.length > 1 && words.every((word) => key.includes(word));
  const resembles = (one) => one.key.includes(sought) || (bare && one.bare.includes(bare)) || holdsWords(one.key);
  const others = spellings.filter((one) => one.text !== label);
  return {
    alike: others.filter((one) => one.key === sought).flatMap((one) => one.rows),
    near: others.filter((one) => one.key !== sought && resembles(one)).flatMap((one) => one.rows),
  };
}

// The rows that `label` may mean, in three groups from the best; the one to show, if any; and what to say.
function search(label) {
  const exact = labelled.get(label) ?? [];
  const { alike, near } = looseMatches(label);
  const nSameLabel = exact.length && Math.max(exact.length, at(facts.n_occurrences, exact[0]));
  const none = `No row${page.complete ? "" : " in this file"} is labelled “${label}”`;
  let row = null;
  let words = `${none}.`;
  if (nSameLabel === 1) row = exact[0];
  else if (nSameLabel) words = `${nSameLabel} rows are labelled “${label}”. Choose one.`;
  // A file that lacks rows may lack the very one that is spelt as it was typed.
  else if (alike.length === 1 && page.complete) row = alike[0];
  else if (alike.length) words = `${none} exactly. Choose from ${counted(alike.length, "row")} spelt nearly so.`;
  if (row !== null) words = `Found “${facts.labels[row]}”.`;
  if (!page.complete && exact.length < (nSameLabel || 1)) words += " The file does not hold every row.";
  const others = near.length + (nSameLabel ? alike.length : 0);
  if (others) words += ` It resembles, or is part of, ${counted(others, "other label")}.`;
  return { groups: [exact, alike, near], row, words };
}
