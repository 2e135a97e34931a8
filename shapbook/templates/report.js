"use strict";
// Names and values come from the user's table, so they are only ever set as text.
const byId = (id) => document.getElementById(id);
const { rows, scales, complete, end, ends } = JSON.parse(byId("data").textContent);
const PAGE = 100;
let output = 0;
let chosen = null;

function add(parent, tag, className = "", text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.className = className;
  element.textContent = text;
  return element;
}

function drawWaterfall() {
  const { base, prediction, texts, steps } = chosen.outputs[output];
  let total = base;
  const spans = steps.map(([, value]) => [total, (total += value)]);
  const reach = spans.flatMap(([, end], i) => [end - steps[i][2], end + steps[i][2]]);
  const low = Math.min(base, ...reach);
  const range = Math.max(base, ...reach) - low;
  const percent = (x) => (range ? 3 + (94 * (x - low)) / range : 50);
  const table = byId("waterfall");
  table.replaceChildren();

  function line(name, text, kind, errorText = "") {
    const row = add(table, "div", kind === "total" ? "line total" : "line");
    row.setAttribute("role", "row");
    add(row, "span", "name", name).setAttribute("role", "rowheader");
    const track = add(row, "span", "track");
    const amount = add(row, "span", `amount ${kind}`, text);
    amount.setAttribute("role", "cell");
    if (errorText) add(amount, "small", "", errorText);
    return (className, from, to) => {
      const { style } = add(track, "span", className);
      style.left = `${percent(Math.min(from, to ?? from))}%`;
      if (to !== undefined) style.width = `${Math.abs(percent(to) - percent(from))}%`;
    };
  }

  const first = line("Base value", texts[0], "total");
  first("dot", base);
  first("joint", base);
  steps.forEach(([name, value, error, text, errorText], i) => {
    const [start, end] = spans[i];
    const kind = value > 0 ? "up" : value < 0 ? "down" : "";
    const mark = line(name, text, kind, errorText);
    mark(`bar ${kind}`, start, end);
    mark("joint", end);
    if (error) mark("whisker", end - error, end + error);
  });
  line(end, texts[1], "total")("dot", prediction);

  byId("chosen").textContent = `Row ${chosen.label}`;
  const sampled = steps.some((step) => step[2]);
  byId("unit").textContent =
    `In units of ${scales[output]}.` + (sampled ? " ± is one standard error." : "");
}

function choose(row) {
  chosen = row;
  for (const button of byId("list").querySelectorAll("button[data-position]")) {
    button.setAttribute("aria-current", Number(button.dataset.position) === row.position);
  }
  drawWaterfall();
}

// A row whose label is the query comes first, then labels that hold it, then values.
function closeness(row, query) {
  const label = row.label.toLowerCase();
  if (label === query) return 3;
  if (label.includes(query)) return 2;
  const spaced = query.replace(/\s*=\s*/, " = ");
  return Number(row.outputs[output].steps.some(([name]) => name.toLowerCase().includes(spaced)));
}

function matches() {
  const query = byId("search").value.trim().toLowerCase();
  const sign = { high: -1, low: 1, table: 0 }[byId("order").value];
  return rows
    .map((row) => ({ row, score: query ? closeness(row, query) : 1 }))
    .filter(({ score }) => score)
    .sort(
      (a, b) =>
        b.score - a.score ||
        sign * (a.row.outputs[output].prediction - b.row.outputs[output].prediction) ||
        a.row.position - b.row.position,
    )
    .map(({ row }) => row);
}

function listFrom(found, start) {
  const list = byId("list");
  for (const row of found.slice(start, start + PAGE)) {
    const button = add(add(list, "li"), "button");
    add(button, "span", "", row.label);
    add(button, "span", "amount", row.outputs[output].listed);
    button.dataset.position = row.position;
    button.addEventListener("click", () => choose(row));
  }
  if (found.length <= start + PAGE) return;
  const item = add(list, "li");
  add(item, "button", "down", "Show more").addEventListener("click", () => {
    item.remove();
    listFrom(found, start + PAGE);
    list.children[start + PAGE].firstChild.focus();
  });
}

function update(keepChoice) {
  const found = matches();
  byId("list").replaceChildren();
  listFrom(found, 0);
  byId("found").textContent = found.length
    ? `${found.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")} rows, with ${ends}`
    : "No row matches." + (complete ? "" : " It may be one that this file does not hold.");
  // With no match, a waterfall left on show would pass for the row that was asked for.
  byId("waterfall").parentElement.hidden = !found.length;
  if (found.length) choose(keepChoice && found.includes(chosen) ? chosen : found[0]);
}

byId("search").addEventListener("input", () => update(false));
byId("order").addEventListener("change", () => update(false));
byId("output")?.addEventListener("change", (event) => {
  output = event.target.selectedIndex;
  for (const part of document.querySelectorAll("[data-output]")) {
    part.hidden = Number(part.dataset.output) !== output;
  }
  update(true);
});
update(false);
