// Package edit is the parent of the packages that work out changes to text. They are
// pure: bytes go in and bytes come out, and no file is opened. It has no code of its own.
//
//   - match finds the place that an edit or a chunk means, and splices new text in.
//   - patch reads unified diffs and "*** Begin Patch" envelopes into chunks.
//   - diff writes unified diffs.
//
// # Terms
//
// An edit replaces one string by another, anywhere in a line. A chunk is one part of a
// patch: whole lines to keep, remove and add. An anchor is a line that a chunk comes
// after, such as the one that follows "@@".
//
// A body is a line without its ending.
//
// A rung is how much a comparison forgives: nothing, line endings, trailing whitespace,
// indentation, or typography (curly quotes, dashes and unusual spaces). Rungs are tried
// in that order, each includes those before it, and the first with a match decides. Only
// comparisons forgive: bytes that a change repeats are kept as the file has them.
//
// A sieve is an index of a text that many changes are made to, which says where to look for each.
//
// A fit is a place where some lines match on a rung. Its shift is the one change of
// indentation that turns those lines into the file's, and is applied to the new lines.
package edit
