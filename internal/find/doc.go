// Package find gathers the packages that search the contents of a workspace. It has no code of its own.
//
//   - grep walks a directory and searches each file for the lines that match an expression.
//   - index tells grep what it need not read, in a tree that is searched again and again.
//
// Terms:
//
//   - A worker searches one file after another on one goroutine, with one buffer.
//   - The collector keeps the first matches by path and line, so that the result does not depend
//     on the order in which the workers finish.
//   - The cutoff is the last path that can still be among those first matches. Matches in later
//     files are only counted.
//   - In grep, a piece is a part of a line that is too long for the buffer. Pieces overlap.
//   - A window is the text within which a match may span lines: a whole file, unless it is huge.
//   - A scan is a search that reads every file. A sieve spares a search some of that.
package find
