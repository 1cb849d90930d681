// Package call is the parent of the packages that handle a call on its way to a tool.
// It has no code of its own.
//
//   - args derives a schema from a Go struct, and checks and repairs arguments against
//     a schema. It knows no tool, and no argument by its name.
//   - habit holds the parts that tools declare their habits with.
//   - dialect turns calls to other agents' tools, by their names or in a provider's own
//     form, into calls to the built-in tools.
//   - batch runs a sequence of calls in order, with reads side by side.
//   - audit writes a line for each call to the audit file.
//
// # Terms
//
// A slip is a mistake in the form of a value that has only one meaning, such as "5" for
// 5. The checker repairs slips for every tool.
//
// A habit is a way of writing arguments that a model has learned from another agent's
// tool, such as file_path for path. A built-in tool declares its habits in the method
// Habits of its input struct. A tool that declares none, as every custom tool, gets
// habit.Common. An alias is the simplest habit: another name for one argument. Habits
// are accepted, and never shown to the model.
//
// An unlisted argument is checked like any other, and left out of the schema that the
// model gets. It serves a habit that no listed argument can express.
//
// A refusal says why arguments cannot be used, and what to send instead.
//
// Package tool imports args, habit and batch, so they cannot name tool.Error.
package call
