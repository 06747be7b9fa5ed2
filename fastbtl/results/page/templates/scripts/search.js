// A search finds its words in any order, whatever their case, accents, spaces and punctuation.

// Unicode does not take these letters apart into a plain one and an accent.
const PLAIN_LETTERS = {
  æ: "ae", đ: "d", ð: "d", ħ: "h", ı: "i", ł: "l", ø: "o", œ: "oe", ß: "ss", ς: "σ", þ: "th",
};

/** Split text into runs of letters, of digits, and of the signs in C++ and C#, in lower case and with no accents. */
function wordsOf(text) {
  // U+02BB and U+02BC are apostrophes that Unicode counts as letters.
  const unaccented = text.normalize("NFKD").toLowerCase().replace(/[\p{M}\u02BB\u02BC]/gu, "");
  const plain = unaccented.replace(/[^a-z]/gu, (letter) => PLAIN_LETTERS[letter] ?? letter);
  return plain.match(/\p{L}+|\p{N}+|[+#]+/gu) ?? [];
}

/** Make the test of whether a row answers a search. A row has its `text`, and its `words` joined by spaces. */
function matcherOf(search) {
  const terms = search.split(/[\s,]+/).map((term) => wordsOf(term).join(""));
  const patterns = terms.filter((term) => term !== "").map(patternOf);
  if (patterns.length === 0) {
    // The search is empty, or is only symbols.
    return (row) => row.text.includes(search);
  }
  return (row) => patterns.every((pattern) => pattern.test(row.words));
}

/** Match a term across spaces, so that "oneill" finds O'Neill. A number must start one, so "4" does not find 0314. */
function patternOf(term) {
  const start = /^\p{N}/u.test(term) ? "(^| )" : "";
  const characters = [...term].map((character) => `[${character}]`); // in brackets, a plus is only a plus
  return new RegExp(start + characters.join(" ?"), "u");
}
