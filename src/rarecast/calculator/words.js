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

// JavaScript's own \s is not quite Unicode's.
const patternOf = (pattern) => new RegExp(pattern.replaceAll("\\s", "\\p{White_Space}"), "gu");

// Lists the words in order, each with the word that it follows, if any.
function splitWords(cell, rules) {
  let text = ` ${[...cell].slice(0, model.words.most_characters).join("").normalize("NFKC").toLowerCase()} `;
  for (const [pattern, replacement] of rules) text = text.replace(patternOf(pattern), replacement);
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

// A document has a cell's distinct `words`, and its `entries`: the words and pairs that count, each with its terms.
function documentOf(cell, { kind, rules, ignored }) {
  const found = splitWords(cell, rules);
  const entries = new Map();
  const add = (words, own, parts) => {
    if (!ignored.includes(own)) entries.set(words.join("  "), { words, terms: [own, ...new Set(parts)] });
  };
  const isIgnored = (word) => {
    const names = [word, affirmed(word), ...(kind === "code" ? parentsOf(word) : [])];
    return names.some((each) => ignored.includes(hashOf(each)));
  };
  for (const { word, before } of found.filter((each) => !isIgnored(each.word))) {
    add([word], hashOf(word), kind === "text" ? letterRuns(word) : parentsOf(word).map((each) => hashOf(each)));
    if (kind === "text" && before !== null && !isIgnored(before)) add([before, word], hashOfPair(hashOf(before), hashOf(word)), []);
  }
  if (!found.length) add([model.words.blank], hashOf(model.words.blank), []);
  return { words: [...new Set(found.map((each) => each.word))], entries: [...entries.values()], scores: new Map() };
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
