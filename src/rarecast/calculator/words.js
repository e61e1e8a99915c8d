// Turns a note or a list of codes into its terms and their score, as recipe/words.py, recipe/hashing.py,
// recipe/documents.py and model/terms.py do.

const [HASH_START, HASH_PRIME, RUN, NEGATED_RUN] = [2166136261, 16777619, 1, 2];
const RUN_LENGTHS = [3, 4, 5];
const LONGEST_PREFIX = 12;
const BREAKS = [".", ",", "‹", "›"];

const mixed = (hash, value) => Math.imul(hash ^ value, HASH_PRIME) >>> 0;
const hashOf = (letters, start = HASH_START) => [...letters].reduce((hash, each) => mixed(hash, each.codePointAt(0)), start);
const hashOfPair = (first, second) => mixed(Math.imul(first, HASH_PRIME) ^ (first >>> 15), second);
const isNegated = (word) => word.startsWith(model.words.negated);
const affirmed = (word) => (isNegated(word) ? word.slice(model.words.negated.length) : word);

// Lists the words in order, each with the word that it follows, if any.
function splitWords(cell, rules) {
  let text = ` ${[...cell].slice(0, model.words.most_characters).join("").normalize("NFKC").toLowerCase()} `;
  for (const [pattern, replacement] of rules) {
    // JavaScript's own \s is not quite Unicode's.
    text = text.replace(new RegExp(pattern.replaceAll("\\s", "\\p{White_Space}"), "gu"), replacement);
  }
  const found = [];
  let [depth, before] = [0, null];
  for (const token of text.match(/[^ ]+/g) ?? []) {
    depth += (token === "‹") - (token === "›");
    const word = BREAKS.includes(token) ? null : (depth > 0 ? model.words.negated : "") + token;
    if (word !== null) found.push({ word, before });
    before = word;
  }
  return found;
}

function letterRuns(word) {
  const letters = [...` ${affirmed(word)} `];
  const start = isNegated(word) ? NEGATED_RUN : RUN;
  return RUN_LENGTHS.flatMap((length) => letters.slice(length - 1).map((_, at) => hashOf(letters.slice(at, at + length), start)));
}

function parentsOf(code) {
  const letters = [...code].slice(0, -1).slice(0, LONGEST_PREFIX);
  return letters.map((_, at) => letters.slice(0, at + 1).join(""));
}

// A document lists a cell's distinct words and pairs. Each has a `label`, its own `hash`, and all its `terms`.
function documentOf(cell, { kind, rules, ignored }) {
  const found = splitWords(cell, rules);
  const entries = new Map();
  const add = (key, label, hash, parts, more = {}) => entries.set(key, { label, hash, terms: [hash, ...new Set(parts)], ...more });
  const isIgnored = (word) => {
    const names = [word, affirmed(word), ...(kind === "code" ? parentsOf(word) : [])];
    return names.some((each) => ignored.includes(hashOf(each)));
  };
  for (const { word, before } of found) {
    if (isIgnored(word)) continue;
    const parts = kind === "text" ? letterRuns(word) : parentsOf(word).map((each) => hashOf(each));
    add(word, kind === "text" ? word : word.toUpperCase(), hashOf(word), parts, { word });
    if (kind === "code" || before === null || isIgnored(before)) continue;
    const pair = hashOfPair(hashOf(before), hashOf(word));
    if (!ignored.includes(pair)) add(`${before}  ${word}`, `${before} ${affirmed(word)}`, pair, []);
  }
  const { blank } = model.words;
  if (!found.length && !ignored.includes(hashOf(blank))) add(blank, blank, hashOf(blank), []);
  return { entries: [...entries.values()], isBlank: !found.length, scores: new Map() };
}

// A term's place among a model's sorted terms, or -1.
function placeOf(terms, term) {
  let [low, high] = [0, terms.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (terms[middle] < term) low = middle + 1;
    else high = middle;
  }
  return terms[low] === term ? low : -1;
}

// Each entry's part of the document's score, as entries by targets.
function partsOfScore({ terms, weights, sizes, typical }, { entries }) {
  const places = entries.map((entry) => entry.terms.map((term) => placeOf(terms, term)).filter((place) => place >= 0));
  const length = Math.sqrt(Math.max(sum(places.flat().map((place) => sizes[place] ?? 0)), 1));
  const weightOf = (own, target) => sum(own.map((place) => weights[place * typical.length + target]));
  return places.map((own) => Array.from(typical, (_, target) => weightOf(own, target) / length));
}

// The score for each target. `value` is a document, a level's code, or neither for a typical patient.
function termScores(termScore, value) {
  const { name, terms, weights, typical } = termScore;
  if (!value.entries) {
    const place = name === null ? placeOf(terms, value) : -1;
    return Array.from(typical, (usual, target) => (place < 0 ? usual : weights[place * typical.length + target]));
  }
  if (!value.scores.has(termScore)) {
    const parts = partsOfScore(termScore, value);
    value.scores.set(termScore, Array.from(typical, (_, target) => sum(parts.map((part) => part[target]))));
  }
  return value.scores.get(termScore);
}
