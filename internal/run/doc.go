// Package run holds no code. The packages below it run commands in a sandbox,
// and turn their output into something that a model can read.
//
//   - jobs starts commands, keeps their output and looks after them.
//   - clip cleans and shortens output. It does no I/O.
//
// # Terms
//
// A job is a command that has an id. It gets one if it was started in the
// background, if it left a process running (a leftover), or if its output was
// too long to show.
//
// A job's log is its output as it was printed. The cursor is how much of the log
// has been read. A gap is a stretch of a very long log that was not kept, and a
// marker is the line of text that stands in for something left out.
//
// The ends of a stream are its start and its end, which a result keeps for
// programs. Shaping makes the text for a model: it removes terminal codes, folds
// repeats, and keeps the excerpts that look like failures. The budget is the
// most bytes that this text may have.
//
// # Locks
//
// A stream's lock, or the manager's, or a job's, is taken before a log's. No two
// of those three are held together.
package run
