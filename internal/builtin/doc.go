// Package builtin holds the built-in tools, one to a file: its arguments, its
// description, the call to an engine, and the text for the model. [All] lists them.
//
// Terms:
//
//   - An engine is a package that does a tool's work, such as the workspace, the
//     history or the sandbox. [Engines] holds one of each.
//   - A result is for programs, and is complete up to the call's own limits. The text
//     is for the model, and must fit the request's budget.
//   - A page builds that text: a body, then notes.
//   - A note is a line in square brackets. It says what was left out, or what to try next.
//   - The room is the part of the budget that the body may use.
package builtin
