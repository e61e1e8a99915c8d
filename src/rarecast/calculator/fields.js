// Turns what was typed in a field into the value that `score` would take from the same cell.
// A reading has a `value`, and may have a `note`, be `doubtful`, or be `wrong`, which leaves the patient without a risk.

const NUMBER = /^[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?$/i;
const EITHER_WAY = /^[+-]?[1-9]\d{0,2},\d{3}$/;
const LIMIT = /^[<>≤≥]=?\s*/;

const short = (number) => String(Number(number.toPrecision(6)));
const within = (value, low, high) => value >= (low ?? -Infinity) && value <= (high ?? Infinity);
const wrong = (note) => ({ value: NaN, wrong: true, note });

function notMeasured(field, more = {}) {
  return { value: field.blank_means ?? NaN, ...more };
}

function plausibleRange({ lowest, highest }) {
  if (lowest === null || highest === null) return lowest === null ? `at most ${short(highest)}` : `at least ${short(lowest)}`;
  return `${short(lowest)} to ${short(highest)}`;
}

function readNumber(field, typed) {
  const text = typed.trim().replace("−", "-").replace(LIMIT, "");
  if (typed.trim() === "") return notMeasured(field);
  if (EITHER_WAY.test(text)) return wrong("The comma could be a decimal mark or a thousands mark. Use a point, or none.");
  const value = NUMBER.test(text) ? Number(text.replace(",", ".")) : NaN;
  if (!Number.isFinite(value)) return wrong("This is not a number. Leave it empty if it was not measured.");
  if (field.missing_ranges.some(([low, high]) => within(value, low, high))) {
    return notMeasured(field, { doubtful: true, note: "In this study, that number stands for not measured." });
  }
  if (!within(value, field.lowest, field.highest)) {
    return wrong(`Outside the plausible range (${plausibleRange(field)}), so no risk is given.`);
  }
  if (!within(value, field.low, field.high)) {
    const range = `${short(field.low)} to ${short(field.high)}`;
    return { value, doubtful: true, note: `Outside the training range (${range}), so the risk may be unreliable.` };
  }
  return { value, note: LIMIT.test(typed.trim()) ? `Read as ${short(value)}.` : "" };
}

function readField(field, control) {
  if (field.words) return readWords(field, control.value);
  if (!field.levels.length) return readNumber(field, control.value);
  return control.selectedIndex > 0 ? { value: control.selectedIndex - 1 } : notMeasured(field);
}

function valueInWords(field, value) {
  if (field.words && !value.words) return "average";
  if (field.words && !value.words.length) return "blank";
  if (field.words) return field.words.kind === "code" && value.words.length <= 3 ? value.words.join(", ").toUpperCase() : "as typed";
  if (Number.isNaN(value)) return "not measured";
  return field.levels.length ? field.levels[value] : [short(value), field.unit].filter(Boolean).join(" ");
}
