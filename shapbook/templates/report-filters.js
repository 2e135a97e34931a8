// A filter is a column, a test and a text. It compares whole values, as the table has them.
const ORDERED = {
  "is": (a, b) => a === b,
  "is not": (a, b) => a !== b,
  "is at least": (a, b) => a >= b,
  "is at most": (a, b) => a <= b,
  "is above": (a, b) => a > b,
  "is below": (a, b) => a < b,
};
const SIGNS = {
  "==": "is", "!=": "is not", ">=": "is at least", "<=": "is at most", "=": "is", ":": "is",
  "≠": "is not", "≥": "is at least", "≤": "is at most", ">": "is above", "<": "is below",
};
const MOST_CHOICES = 300; // Beyond so many categories, a value is typed.
const DATE = /^\d{4}(-\d\d(-\d\d( \d\d:\d\d(:\d\d(\.\d+)?)?)?)?)?$/;
const NUMBER = /^[+-]?((\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;

const isQuantity = (column) => column.numbers !== undefined;
const isOrdered = (column) => isQuantity(column) || column.kind === "date";
const isJoined = (column) => column.members?.length > 1 && column.texts.some((t) => t.includes(", "));
const isListed = (column) =>
  !isOrdered(column) && column.texts.length <= MOST_CHOICES && !isJoined(column);
const isGap = (column, row) =>
  isQuantity(column) ? Number.isNaN(at(column.numbers, row)) : at(column.codes, row) < 0;
const hint = (column) =>
  ({ date: "2024-01-31", duration: "days", chance: "per cent" })[column.kind] ??
  (isQuantity(column) ? "a number" : "a value");

function countsOf(column) {
  const counts = new Map();
  facts.labels.forEach((_, row) => {
    const text = cellText(column, row);
    counts.set(text, (counts.get(text) ?? 0) + 1);
  });
  return counts;
}

// The `items` whose text is `sought`. Case and accents count only where they tell two apart.
function bestMatches(items, textOf, sought) {
  const exact = items.filter((item) => tidy(textOf(item)) === tidy(sought));
  const key = folded(sought);
  return exact.length || !key ? exact : items.filter((item) => folded(textOf(item)) === key);
}

// The categories that `text` names.
function named(column, text) {
  const texts = [...column.texts, ...(column.gap ? [column.gap] : [])];
  return texts.includes(text) ? [text] : bestMatches(texts, (one) => one, text);
}

// A function that says whether a row passes; or a sentence, if the filter makes no sense.
function testFor({ column, test, text, member }) {
  if (test.endsWith("missing")) return (row) => isGap(column, row) === (test === "is missing");
  if (column.members?.includes(member))
    return `${member} is inside the group ${column.name}. Choose that under “Filter by”.`;
  if (!isOrdered(column) && !["is", "is not", "contains"].includes(test))
    return `${column.name} has categories, with no order.`;
  if (!text) return () => true;
  const compare = ORDERED[test];
  if (test === "contains") {
    const part = folded(text);
    const holds = column.texts.map((one) => folded(one).includes(part));
    return (row) => !isGap(column, row) && holds[at(column.codes, row)];
  }
  if (!isOrdered(column)) {
    const found = named(column, text);
    if (!found.length) return `No row here has “${text}” as its ${column.name}.`;
    if (found.length > 1) return `Write ${column.name} exactly: “${found.join("” or “")}”.`;
    return (row) => compare(cellText(column, row), found[0]);
  }
  // A value as the page writes it, such as a time with its zone, or a duration.
  const written = !DATE.test(text) && !NUMBER.test(text) && column.texts?.includes(text);
  if (written && (test === "is" || test === "is not")) return (row) => compare(cellText(column, row), text);
  if (column.kind === "date") {
    if (!DATE.test(text)) return `Write a date for ${column.name} as 2024-01-31.`;
    // To the precision that was typed, so that "is 2024-01" is all of January.
    const cut = (cell) => {
      const clock = cell.replace(/[+-]\d\d:\d\d(:\d\d)?$/, "");
      return (clock + "0000-00-00 00:00:00.000000000".slice(clock.length)).slice(0, text.length);
    };
    return (row) => (isGap(column, row) ? test === "is not" : compare(cut(cellText(column, row)), text));
  }
  const bare = text.replace("−", "-").replace(column.kind === "chance" ? / ?%$/ : /$/, "");
  if (!NUMBER.test(bare)) {
    const unit = column.kind ? `, in ${hint(column)},` : "";
    return `Write a number for ${column.name}${unit} as 15 or 0.5.`;
  }
  const typed = Number(bare.replaceAll(",", ""));
  const limit = column.kind === "chance" ? typed / 100 : typed;
  return (row) => compare(at(column.numbers, row), limit);
}

// "race = Black" or "age >= 40", as a filter.
function typedFilter(query, columns) {
  const names = columns.map((column) => [column, column.name]);
  names.push(...columns.flatMap((column) => (column.members ?? []).map((one) => [column, one, one])));
  // A name may hold a sign too, so each place where one stands is tried.
  for (let cut = 1; cut < query.length; cut++) {
    const sign = Object.keys(SIGNS).find((one) => query.startsWith(one, cut));
    if (!sign) continue;
    const found = bestMatches(names, ([, name]) => name, query.slice(0, cut));
    if (!found.length || found.some(([, name]) => name !== found[0][1])) continue;
    const [column, , member] = found[0];
    const test = SIGNS[sign];
    const text = query.slice(cut + sign.length).trim();
    const gap = isOrdered(column) && text === "missing" && ["is", "is not"].includes(test);
    return gap ? { column, test: `${test} missing`, text: "" } : { column, test, text, member };
  }
}

// One typed filter, or several with "and" between them.
function typedFilters(query, columns) {
  const each = query.split(/ and /i).map((part) => typedFilter(part, columns));
  return (each.every(Boolean) ? each : [typedFilter(query, columns)]).filter(Boolean);
}

// The controls of one filter, which they keep up to date.
function drawFilter(filter, changed, removed) {
  const { column } = filter;
  const box = add(byId("filters"), "div", "filter");
  add(box, "strong", "", column.title ?? column.name);
  const remove = add(box, "button", "", "×");
  const tests = add(box, "select");
  const choices = isOrdered(column) ? Object.keys(ORDERED) : ["is", "is not"];
  if (!isOrdered(column) && !isListed(column)) choices.push("contains");
  if (!isListed(column)) choices.push("is missing", "is not missing");
  choices.forEach((choice) => add(tests, "option", "", choice));
  const value = add(box, isListed(column) ? "select" : "input");
  if (isListed(column)) {
    add(value, "option", "", "choose…").value = "";
    const counts = countsOf(column);
    if (filter.text) [filter.text] = named(column, filter.text);
    if (filter.text && !counts.has(filter.text)) counts.set(filter.text, 0);
    const listed = [...counts].sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
    for (const [text, n] of listed) add(value, "option", "", `${text} (${n.toLocaleString("en")})`).value = text;
  } else value.placeholder = hint(column);
  [tests.value, value.value] = [filter.test, filter.text];
  remove.ariaLabel = `Remove the filter on ${column.name}`;
  tests.ariaLabel = `Test for ${column.name}`;
  value.ariaLabel = `Value of ${column.name}`;
  value.hidden = filter.test.endsWith("missing");
  box.addEventListener("input", () => {
    filter.test = tests.value;
    filter.text = isListed(column) ? value.value : tidy(value.value);
    value.hidden = filter.test.endsWith("missing");
    changed();
  });
  remove.addEventListener("click", () => {
    box.remove();
    removed();
  });
  return value;
}
