// Package find gathers the packages that search the contents of a workspace. It has no code of its own.
//
//   - grep walks a directory and searches each file for the lines that match an expression.
//
// Terms:
//
//   - A worker searches one file after another on one goroutine, with one buffer.
//   - The collector keeps the first matches by path and line, so that the result does not depend
//     on the order in which the workers finish.
//   - The cutoff is the last path that can still be among those first matches. Matches in later
//     files are only counted.
//   - A piece is a part of a line that is too long for the buffer. Pieces overlap.
package find
