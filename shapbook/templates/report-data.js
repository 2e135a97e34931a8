// The rows that sharing/packing.py packed, and their numbers in words.
const byId = (id) => document.getElementById(id);
const page = JSON.parse(byId("data").textContent);
let facts; // Labels, columns and outputs. A row is its position among the labels.
let numbers;

// Names and values come from the user's table, so they are only ever set as text.
function add(parent, tag, className = "", text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.className = className;
  element.textContent = text;
  return element;
}

function inflate(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate")));
}

async function unpack() {
  facts = await inflate(page.packed[0]).json();
  const planes = new Uint8Array(await inflate(page.packed[1]).arrayBuffer());
  const [bytes, n] = [new Uint8Array(planes.length), facts.labels.length];
  for (let line = 0; line < bytes.length; line += 8 * n)
    for (let byte = 0; byte < 8; byte++)
      for (let row = 0; row < n; row++) bytes[line + 8 * row + byte] = planes[line + byte * n + row];
  numbers = new Float64Array(bytes.buffer);
}

const at = (line, row) => numbers[line * facts.labels.length + row];
const tidy = (text) => text.normalize("NFC").replace(/\s+/g, " ").trim();
const PLAIN_LETTERS = { ø: "o", ł: "l", đ: "d", ð: "d", ħ: "h", þ: "th", æ: "ae", œ: "oe", ς: "σ" };

// A text without what differs between keyboards: case, accents, and the shapes of quotes and dashes.
function folded(text) {
  const plain = text
    .replace(/[‘’‚‛ʼʻʹ′`´]/g, "'")
    .replace(/[“”„‟″«»]/g, '"')
    .normalize("NFKD")
    .replace(/[\p{Pd}−]/gu, "-")
    .replace(/\p{Cf}/gu, "")
    .toLowerCase()
    .toUpperCase() // So that ß and ı meet ss and i.
    .toLowerCase()
    .replace(/(?<=\p{L})[\u0300-\u036f\u0591-\u05c7\u064b-\u065f]+/gu, "")
    .replace(/[øłđðħþæœς]/g, (letter) => PLAIN_LETTERS[letter])
    .replace(/(?<=\p{L})[\s_-]+(?=\p{L})/gu, " "); // Beside a digit, a dash may be a sign.
  return tidy(plain);
}

const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

// A contribution, given in units of its last decimal place.
function amountText(units, places, signed = false) {
  if (units === 0) return "0";
  const size = Math.round(Math.abs(units)) / 10 ** places;
  const digits = { minimumFractionDigits: places, maximumFractionDigits: places };
  const plain = places <= 6 && size < 1e15;
  const text = plain ? size.toLocaleString("en", digits) : String(Number(size.toPrecision(12)));
  return (units < 0 ? "−" : signed ? "+" : "") + text;
}

function errorText(units, places) {
  if (units === 0) return "";
  return ` ± ${Number.isFinite(units) ? amountText(units, places) : "unknown"}`;
}

// No chance is rounded to a certainty, or to an even chance that it is not.
function chanceText(chance) {
  const percent = 100 * chance;
  if (percent < 0.1) return "less than 0.1%";
  if (percent > 99.9) return "more than 99.9%";
  const fine = percent < 1 || percent > 99 || (percent !== 50 && Math.abs(percent - 50) <= 0.5);
  return `${percent.toFixed(fine ? 1 : 0)}%`;
}

function plainText(output, value) {
  if (page.kind === "chance") return chanceText(value);
  // The decimals that suit the whole range, and more for a small value beside large ones.
  const own = value ? 2 - Math.floor(Math.log10(Math.abs(value))) : 0;
  const places = Math.min(Math.max(output.listed, own), output.listed + 4);
  return amountText(value * 10 ** places, places);
}

// All the digits of a number that was typed, and a few of one that was computed.
function numberText(value) {
  const size = Math.abs(value);
  if (!Number.isFinite(value)) return Number.isNaN(value) ? "missing" : value > 0 ? "inf" : "-inf";
  if (size < 1e-5 || size >= 1e16) return String(Number(value.toPrecision(4)));
  if (Number(value.toPrecision(12)) === value) return String(value);
  return String(Number(value.toFixed(Math.max(0, 3 - Math.floor(Math.log10(size))))));
}

function cellText(column, row) {
  if (!column.texts) return numberText(at(column.numbers, row));
  return column.texts[at(column.codes, row)] ?? column.gap;
}

function rowName(row) {
  const nSameLabel = at(facts.n_occurrences, row);
  return facts.labels[row] + (nSameLabel > 1 ? ` (${at(facts.occurrence, row)} of ${nSameLabel} with this label)` : "");
}
