// The service's messages in the page's words. They are written for programs, and name its fields.

/** By the last of these names in a field's path. An empty label leaves the message to stand alone. */
const LABELS = {
  aliases: "Aliases",
  ask: "The search",
  asked: "Asked",
  assume: "Staples",
  broader: "A kind of",
  changes: "",
  closest: "",
  collection: "",
  collections: "Collections",
  concepts: "",
  counts_as: "Counts as",
  diet: "Diet",
  elements: "Elements",
  exclude: "Without",
  expires: "The time of expiry",
  filter: "Filter",
  id: "The name or id",
  judge: "The number of documents to judge",
  like: "The text to find",
  made_from: "Made from",
  match_words: "Match by words",
  max_distance: "The distance",
  max_missing: "May be missing",
  metadata: "Metadata",
  min_similarity: "The similarity",
  name: "The name",
  names: "The rule",
  never_exclude: "Never exclude",
  never_match: "Never match",
  point: "The point",
  points: "Points",
  prefer: "Preferred",
  rows: "Rows",
  sets: "The set",
  sort: "Order",
  stored: "Stored",
  synonyms: "Also called",
  text: "The text",
  to: "The new name",
};

/** Whole messages, or the ends of them. */
const SENTENCES = [
  [/^Authorization: send a valid key.*/, "The service needs a valid key"],
  [/^Authorization: this key only reads.*/, "Your key only reads"],
  [/^Authorization: this needs the operator's key.*/, "That needs the operator's key"],
  [/^Authorization: /, ""],
  [/^body: is over (\S+) bytes.*/, "That is more than the $1 bytes that the service takes at once"],
  [/^cursor: .*/, "The collection has changed since this list began. Reload it"],
  [/^collection: there is none named ('.*?').*/, "There is no collection called $1"],
  [/^(?:id|point): (.* has no (?:set|saved search|correction) .*)/, "The collection $1"],
  [/^to: .* has that name already.*/, "It has that name already"],
  [/^sets: this key cannot write (.*?); .*/, "The set $1 would not pass your key's filter"],
  [/^exclude: (.*); to drop those too, add \w+ to lexicons$/, "$1"],
  [/^prefer: (no set has .*), so it adds nothing/, "$1, so preferring it changes nothing"],
  [/^concepts: (\w+) runs in a cycle/, "$1: runs in a cycle"],
  [/; give elements and exclude$/, "; type one element at a time"],
  [/, or ask for likeness alone with judge 0 .*/, ""],
  [/, or exclude by words alone with lexicons \[\]/, ", or turn the built-in ones off"],
  [/is empty or has an empty part.*/, "is empty or has an empty part, so it could match every set"],
  [/, a tighter threshold or a lower max_missing/, ", match more strictly or allow fewer missing"],
  [/for ENFOLD_MAX_\w+_BYTES/, "for the service's memory"],
  [/: [gl]te? takes a number or a string/, ": only a number or a text is greater or less"],
  [/ \(ENFOLD_\w+\)/g, ""],
];

/** What the service's validation says of a value. */
const PHRASES = [
  [/Input should be less than or equal to/g, "must be at most"],
  [/Input should be greater than or equal to/g, "must be at least"],
  [/Input should be a valid integer[^;]*/g, "must be a whole number"],
  [/Input should be a (?:valid|finite) number[^;]*/g, "must be a number"],
  [/Input should be a valid dictionary/g, 'must be an object, such as {"tenant": "acme"}'],
  [/Input should be a valid datetime[^;]*/g, "must be a date and a time"],
  [/Input should be/g, "must be"],
  [/\w+ should have (at \w+ \d+ \w+)(?: after validation)?/g, "must have $1"],
  [/Field required/g, "is needed"],
];

const PATH = /(?<=^|; )([a-z_]+(?:\[\d+\]|\.[^.:[;]+)*): /g;
const QUOTED = /(?<=^|[\s(])(?:'((?:[^'\\]|\\.)*)'|"([^"]*'[^"]*)")(?=$|[\s,;:.)])/g;
const PREDICATE = /^(?:must|is|has|takes|runs|does|needs) /;

/** What follows `filter` in a path is the user's own field. */
function labelOf(path) {
  const [ours, field] = path.split(/(?<=\bfilter)(?:\.\$\w+(?:\[\d+\])?)*\./);
  const name = ours.split(/\W+/).findLast((step) => Object.hasOwn(LABELS, step));
  const place = ours.match(/\belements\[(\d+)\]$/)?.[1];
  if (field) return `The filter on “${field}”`;
  if (place) return `Element ${Number(place) + 1}`;
  return LABELS[name];
}

function labelled(path, rest) {
  const label = labelOf(path);
  if (label === undefined) return `${path}: `;
  const isSubject = /^(?:The|Element) /.test(label) && PREDICATE.test(rest);
  return label && (isSubject ? `${label} ` : `${label}: `);
}

const replaced = (message, table) =>
  table.reduce((said, [pattern, words]) => said.replace(pattern, words), message);

export function inPageWords(message) {
  const said = replaced(replaced(message, SENTENCES), PHRASES)
    .replace(PATH, (lead, path, at, whole) => labelled(path, whole.slice(at + lead.length)))
    .replace(QUOTED, (_, single, double) => `“${(single ?? double).replace(/\\(['\\])/g, "$1")}”`);
  return said.replace(/^\p{Ll}/u, (first) => first.toUpperCase()).replace(/(?<![.?])$/, ".");
}
